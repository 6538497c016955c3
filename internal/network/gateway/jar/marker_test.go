package jar

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"cubby/internal/guest/proto/webstate"
)

// answerBrowser is answer with the markers that the reply sets. It returns them as the browser would send them back.
func answerBrowser(v *Visit, lines ...string) string {
	header := http.Header{"Set-Cookie": answer(v, lines...)}
	v.SetMarkers(header)
	var pairs []string
	for _, text := range header["Set-Cookie"] {
		pair, _, _ := strings.Cut(text, ";")
		pairs = append(pairs, pair)
	}
	return strings.Join(pairs, "; ")
}

func TestMarkersCoverEachSiteAndEachNamedPartition(t *testing.T) {
	under := func(top string) webstate.Cookie {
		return webstate.Cookie{Name: "p", Domain: "www.shop.example", PartitionKey: top, CrossSiteAncestor: new(true)}
	}
	markers := Markers(Contents{
		Sites:   []string{"shop.example", "intranet", "::1"},
		Cookies: []webstate.Cookie{under("https://a.example"), under("https://a.example"), under(newUnnamedPartition().top)},
	})
	var got []string
	for _, marker := range markers {
		if marker.Name == partitionMarker {
			got = append(got, marker.Domain+" "+marker.PartitionKey)
		}
	}
	want := []string{".shop.example https://shop.example", "intranet https://intranet", "[::1] https://[::1]", ".shop.example https://a.example"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	own := []webstate.Cookie{{Name: "theme"}}
	if left := WithoutMarkers(webstate.State{Cookies: append(markers, own...)}).Cookies; !slices.Equal(left, own) {
		t.Errorf("%v are left", left)
	}
	if kept := New(Contents{Cookies: markers}, nil).Contents().Cookies; len(kept) > 0 {
		t.Errorf("a jar kept %v", kept)
	}
}

func TestASiteCannotSetAMarker(t *testing.T) {
	j := newJar()
	passed := answer(begin(j, "GET", shop), laxMarker+"=; Max-Age=0", " "+strictMarker+"=1; HttpOnly", "="+noneMarker, noneMarker)
	if len(passed)+len(j.Contents().Cookies) > 0 {
		t.Errorf("the guest got %q, and the jar %v", passed, j.Contents())
	}
}

func TestClearSiteDataKeepsAllButCookies(t *testing.T) {
	for given, want := range map[string][]string{
		`"cookies"`: nil, `"cache", "cookies" ,"storage"`: {`"cache", "storage"`}, `"*"`: {`"cache", "storage"`},
	} {
		header := http.Header{"Clear-Site-Data": {given}}
		begin(newJar(), "GET", shop).SetMarkers(header)
		if got := header["Clear-Site-Data"]; !slices.Equal(got, want) {
			t.Errorf("%s became %q", given, got)
		}
	}
}

func TestAPostedFormsCookiesWaitForTheirOwnReceipt(t *testing.T) {
	browser := func(cookies string) []string {
		return []string{"User-Agent", "Mozilla/5.0", "Accept-Encoding", "gzip", "Upgrade-Insecure-Requests", "1", "Cookie", cookies}
	}
	j := newJar("sid=old; HttpOnly")
	post := func(value string) string {
		return answerBrowser(begin(j, "POST", plainShop, browser("")...), "sid="+value+"; HttpOnly")
	}
	forgotten := post("forgotten")
	for range maxPendingReplies - 1 {
		post("frame")
	}
	tab := post("new")
	expectCookies(t, j, "sid=old", "GET", plainShop, browser(forgotten)...)
	expectCookies(t, j, "sid=new", "GET", plainShop, browser(tab)...)
	answer(begin(j, "GET", plainShop), "sid=; Max-Age=0")
	expectCookies(t, j, "", "GET", plainShop, browser(tab)...)
}

func TestUnnamedPartitionsAreApartAndEvictedFirst(t *testing.T) {
	frame := func(cookies string) []string {
		return fetched("cross-site", "navigate", "iframe", "Sec-Fetch-Storage-Access", "none", "Cookie", cookies)
	}
	j := newJar("sid=1; HttpOnly")
	var markers []string
	for fork := range maxPerSite {
		line := fmt.Sprintf("p=%d; HttpOnly; Secure; SameSite=None; Partitioned", fork)
		markers = append(markers, answerBrowser(begin(j, "GET", shop, frame("")...), line))
	}
	answer(begin(j, "GET", shop), "a=1; HttpOnly", "b=1; HttpOnly")
	expectCookies(t, j, "sid=1; a=1; b=1", "GET", shop)
	expectCookies(t, j, "", "GET", shop, frame(markers[2])...)
	expectCookies(t, j, "p=3", "GET", shop, frame(markers[3])...)
}

func TestAJarThatWasStoredBeforeMarkersOpens(t *testing.T) {
	const stored = `{"sites":["shop.example"],"rotates":true,"cookies":[{"name":"p","value":"1","domain":"shop.example","path":"/",` +
		`"expires":-1,"httpOnly":true,"secure":true,"sameSite":"None","partitionKey":"https://a.example","_crHasCrossSiteAncestor":true}]}`
	var contents Contents
	if err := json.Unmarshal([]byte(stored), &contents); err != nil {
		t.Fatal(err)
	}
	markers := Markers(contents)
	last := markers[len(markers)-1]
	expectCookies(t, New(contents, nil), "p=1", "GET", shop, fetched("cross-site", "cors", "empty", "Cookie", last.Name+"="+last.Value)...)
}

// FuzzMarkers requires that no marker survives in a header, that every other cookie does, and that a partition can be named again.
func FuzzMarkers(f *testing.F) {
	f.Add("a=b;__cubby_lax=1; \t__cubby_x ;;c")
	f.Add(partitionMarker + "=" + ownPartition("shop.example").marker("shop.example").Value)
	f.Add(partitionMarker + "=embedded._w")
	f.Fuzz(func(t *testing.T, cookies string) {
		header := http.Header{"Cookie": {cookies, "last=1"}}
		in := parsePartition(markersIn(header)[partitionMarker])
		if again := parsePartition(in.marker("shop.example").Value); again != in {
			t.Errorf("%+v came back as %+v", in, again)
		}
		StripMarkers(header)
		left := strings.Join(header["Cookie"], ";")
		for pair := range strings.SplitSeq(left, ";") {
			if strings.HasPrefix(strings.TrimLeft(pair, " \t"), markerPrefix) {
				t.Errorf("the site would get %q", left)
			}
		}
		for pair := range strings.SplitSeq(cookies+";last=1", ";") {
			if !strings.Contains(pair, markerPrefix) && !strings.Contains(left, trim(pair)) {
				t.Errorf("%q is missing from %q", pair, left)
			}
		}
	})
}
