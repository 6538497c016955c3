package profile

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"testing"

	"cubby/internal/guest/proto/webstate"
	"cubby/internal/network/gateway/jar"
	"cubby/internal/network/gateway/mask"
)

func TestAPasswordThatAPageKeptIsLeftBehind(t *testing.T) {
	const password = `pä"ss (word)!`
	kept := webstate.State{Cookies: []webstate.Cookie{{Name: "token", Value: "t"}}, Origins: []webstate.Origin{{Origin: "o", LocalStorage: []webstate.Item{{Name: "user", Value: "ada"}}}}}
	for _, spelling := range []string{password, `{"p":"pä\"ss (word)!"}`, "p=p%C3%A4%22ss%20(word)!", base64.StdEncoding.EncodeToString([]byte("ada:p\xe4\"ss (word)!"))} {
		item := []webstate.Item{{Name: "remembered", Value: spelling}}
		state := kept.With(webstate.State{
			Cookies: []webstate.Cookie{{Name: "remembered", Value: spelling}},
			Origins: []webstate.Origin{{Origin: "o", LocalStorage: item, SessionStorage: item, IndexedDB: []webstate.Database{{Name: "d", Stores: json.RawMessage(spelling)}}}},
		})
		if clean, dropped := withoutSecrets(state, mask.New(spellingsToScrub(password)...)); !clean.Equal(kept) || dropped != "cookie remembered" {
			t.Errorf("%s: %q was dropped, and %+v is left", spelling, dropped, clean)
		}
	}
}

func TestOnlyTheLoginIsWrittenBack(t *testing.T) {
	cookie := func(name, value, domain string, httpOnly bool) webstate.Cookie {
		return webstate.Cookie{Name: name, Value: value, Domain: domain, HTTPOnly: httpOnly}
	}
	storing := func(items ...webstate.Item) []webstate.Origin {
		return []webstate.Origin{{Origin: "o", LocalStorage: items}}
	}
	login := webstate.State{Cookies: []webstate.Cookie{cookie("old", "1", "a.example", true), cookie("csrf", "1", "a.example", false)}, Origins: storing(webstate.Item{Name: "token", Value: "1"})}
	want := webstate.State{Cookies: []webstate.Cookie{cookie("new", "2", ".www.a.example", true), cookie("csrf", "2", "a.example", false)}, Origins: storing(webstate.Item{Name: "token", Value: "2"})}
	task := want.With(webstate.State{
		Cookies: []webstate.Cookie{cookie("poison", "p", "a.example", false), cookie("other", "p", "b.example", true)}, Origins: storing(webstate.Item{Name: "poison"}),
	})
	if got := loginPart(task, login, plan{}); !got.Equal(want) {
		t.Errorf("got %+v", got)
	}
}

func TestAJarCoversTheStartPageAndItsCookiesSites(t *testing.T) {
	state := webstate.State{Cookies: []webstate.Cookie{{Name: "session", Domain: ".id.example.co.uk", HTTPOnly: true}, {Name: "theme", Domain: "b.example"}}}
	state.Cookies = append(state.Cookies, jar.Markers(jar.Contents{Sites: []string{"imported.example"}})...)
	guest, sealed := splitSealed(state, plan{startURL: "https://www.shop.example/", checkURL: "https://shop.example:8443/"})
	if got := fmt.Sprint(appendNames(nil, guest.Cookies), appendNames(nil, sealed.Cookies), sealed.Sites); got != "[theme] [session] [example.co.uk shop.example]" {
		t.Errorf("got %s", got)
	}
}
