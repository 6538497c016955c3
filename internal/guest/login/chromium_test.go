package login

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"cubby/e2e/fixture/chromium"
	"cubby/internal/guest/proto/webstate"
)

// TestAContextGivesBackWhatWasWritten uses only the steps that save no file, since the login's file is a guest's.
func TestAContextGivesBackWhatWasWritten(t *testing.T) {
	site := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/" {
			t.Error("the site got a request for its page")
		}
	}))
	defer site.Close()
	b, err := new(Manager).attach(chromium.Start(t).Conn, true)
	if err != nil {
		t.Fatal(err)
	}
	change := func(dropped, added webstate.State) webstate.State {
		t.Helper()
		if err := b.applyChange(t.Context(), dropped, added); err != nil {
			t.Fatal(err)
		}
		read, err := b.defaultContext.peek(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		return read.after
	}

	const value = `{"o":[{"k":"map","v":{"map":["a",{"v":"NaN"}],"id":2}},{"k":"set","v":{"set":[1],"id":3}},` +
		`{"k":"bytes","v":{"ta":{"b":"AQI=","k":"ui8"}}},{"k":"blob","v":{"blob":{"b":"AQI=","type":"a/b"}}}],"id":1}`
	const stores = `[{"name":"tokens","autoIncrement":false,"records":[{"valueEncoded":` + value + `,"keyEncoded":"k"}],` +
		`"indexes":[{"name":"byUser","keyPath":"user","multiEntry":false,"unique":true}]}]`
	cookie := webstate.Cookie{Name: "sid", Value: "1", Domain: "shop.test", Path: "/", Expires: webstate.Session, SameSite: webstate.Lax}
	login := webstate.State{
		Cookies: []webstate.Cookie{cookie},
		Origins: []webstate.Origin{{
			Origin:       site.URL,
			LocalStorage: []webstate.Item{{Name: "token", Value: "t"}},
			IndexedDB:    []webstate.Database{{Name: "auth", Version: 2, Stores: json.RawMessage(stores)}},
		}},
	}
	// The browser rejects this cookie, which must not keep the others out.
	cookie.Name = "__Secure-sid"
	withRejected := login.With(webstate.State{Cookies: []webstate.Cookie{cookie}})
	if got := change(webstate.State{}, withRejected); !got.Equal(login) {
		t.Errorf("the context has %s", asJSON(t, got))
	}

	// A dropped database is emptied, and not deleted.
	got := change(login, webstate.State{})
	left := got.Origin(site.URL)
	if len(got.Cookies) > 0 || len(left.LocalStorage) > 0 || !strings.Contains(asJSON(t, got), `"records":[]`) {
		t.Errorf("after dropping the login, the context has %s", asJSON(t, got))
	}
}

func asJSON(t *testing.T, state webstate.State) string {
	t.Helper()
	text, err := json.Marshal(state)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
