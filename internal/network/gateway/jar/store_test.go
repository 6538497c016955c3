package jar

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/net/http/httpguts"

	"cubby/internal/guest/proto/webstate"
)

func TestWhatABrowserRefusesIsWithheldAndNotKept(t *testing.T) {
	for _, text := range []string{
		"", "=", "a=b\x01", "a=" + strings.Repeat("b", maxCookieBytes), "=a=b", "__Host-a; Secure; Path=/",
		"a=b; Domain=other.example", "a=b; Domain=example", "a=b; Domain=www.shop.example", "a=b; Domain=hop.example",
		"__Secure-a=b", "__HOST-a=b; Secure", "__Host-a=b; Secure; Path=/; Domain=shop.example", "__Http-a=b",
		"a=b; SameSite=None", "a=b; Partitioned", "a=b; Max-Age=-1",
	} {
		j := newJar()
		if passed := answer(begin(j, "GET", shop), text+";httponly=yes"); len(passed)+len(j.Contents().Cookies) > 0 {
			t.Errorf("%.50q: the guest got %q, and the jar %v", text, passed, j.Contents())
		}
	}
}

func TestPlainHTTPLeavesSecureCookiesAlone(t *testing.T) {
	j := newJar("__Host-a=1; HttpOnly; Secure; Path=/", "sid=1; HttpOnly; Secure")
	answer(begin(j, "GET", "http://shop.example"), "sid=2; HttpOnly", "sid=3; HttpOnly; Domain=shop.example; Path=/a", "b=1; HttpOnly; Secure", "c=1; HttpOnly")
	expectCookies(t, j, "__Host-a=1; sid=1; c=1", "GET", shop+"a")
	expectCookies(t, j, "c=1", "GET", "http://shop.example")
}

func TestExpiry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // where it is the first second of 2000
		for attributes, want := range map[string]time.Duration{
			"Expires=Sun, 02 Jan 2000 00:00:01 GMT":             24*time.Hour + time.Second,
			"expires=Sunday, 02-Jan-00 1:2:3 GMT":               25*time.Hour + 123*time.Second,
			"Expires=Sun Jan  2 00:00:00 2000; Max-Age=soon":    24 * time.Hour,
			"Max-Age=60; Expires=Thu, 01 Jan 1970 00:00:00 GMT": time.Minute,
			"Max-Age=99999999999999999999":                      400 * 24 * time.Hour,
			"Expires=31 Feb 2000 00:00:00":                      webstate.Session,
		} {
			expires := float64(time.Now().Add(want).Unix())
			if want == webstate.Session {
				expires = webstate.Session
			}
			if got := newJar("a=b; HttpOnly; " + attributes).Contents().Cookies; len(got) != 1 || got[0].Expires != expires {
				t.Errorf("%s: got %v, want %v", attributes, got, expires)
			}
		}
	})
}

func TestAKeyInTheJarStaysSealedWithoutHttpOnly(t *testing.T) {
	j := newJar("sid=1; HttpOnly", "old=1; HttpOnly")
	own := []string{"theme=HttpOnly", "sid=own; Path=/a"}
	if got := answer(begin(j, "GET", shop), own[0], "sid=2", "old=; Expires=Thu, 01-Jan-1970 00:00:00 GMT", own[1]); !slices.Equal(got, own) {
		t.Errorf("the guest got %q", got)
	}
	want := webstate.Cookie{Name: "sid", Value: "2", Domain: "shop.example", Path: "/", Expires: webstate.Session, HTTPOnly: true, SameSite: webstate.Lax}
	if got := j.Contents(); !slices.Equal(got.Cookies, []webstate.Cookie{want}) || !got.Rotates {
		t.Errorf("got %+v", got)
	}
}

func throughJSON(j *Jar) *Jar {
	var contents Contents
	if err := json.Unmarshal(must(json.Marshal(j.Contents())), &contents); err != nil {
		panic(err)
	}
	return New(contents, nil)
}

func TestLooseValuesComeBackByteForByte(t *testing.T) {
	for _, pair := range []string{`a={"b": [1, "c\d"]}`, `a="quoted"`, `a="open`, "a=b c,d==", "a=grüß", "\xe4=gr\xfc\xdf", "a[b] c=", "nameless"} {
		expectCookies(t, throughJSON(newJar(" "+pair+" ; HttpOnly")), pair, "GET", shop)
	}
}

func FuzzSetCookie(f *testing.F) {
	f.Add("a=b; Domain=.shop.example; Path=/a; Secure; SameSite=None; Partitioned; Expires=Sun, 02 Jan 2100 00:00:01 GMT")
	f.Add("\xff={\"a\": 1}; Max-Age=5, b=c")
	f.Fuzz(func(t *testing.T, text string) {
		j := newJar()
		if passed := answer(begin(j, "GET", shop), text+"; HttpOnly"); len(passed) > 0 {
			t.Fatalf("the guest got %q", passed)
		}
		for _, c := range throughJSON(j).Contents().Cookies {
			if !strings.Contains(text, c.Name) || !strings.Contains(text, c.Value) || plainHost(c.Domain) != "shop.example" {
				t.Fatalf("got %+v", c)
			}
		}
		if sent := cookiesFor(j, "GET", shop); !httpguts.ValidHeaderFieldValue(sent) || strings.Contains(sent, ";") {
			t.Fatalf("the site would get %q", sent)
		}
	})
}

func TestAFloodEvictsItself(t *testing.T) {
	j := newJar("sid=1; HttpOnly")
	for i := range 2 * maxPerSite {
		answer(begin(j, "GET", shop), fmt.Sprintf("junk%d=1; HttpOnly; Path=/junk", i))
	}
	answer(begin(j, "GET", shop), "sid=2; HttpOnly", "late=1; HttpOnly")
	expectCookies(t, j, "sid=2; late=1", "GET", shop)
	if count := len(j.Contents().Cookies); count != maxPerSite {
		t.Errorf("the jar has %d", count)
	}
}

func TestALateReplyDoesNotUndoANewerOne(t *testing.T) {
	const deletion = "; Max-Age=0"
	for _, c := range []struct {
		overtaken           bool
		arrives, then, want string
	}{
		{true, "new", "older", "sid=new"},
		{true, "old", "new", "sid=new"},
		{true, deletion, "old", ""},
		{false, "new", "old", "sid=new"},
		{false, "new", deletion, "sid=new"},
		{false, "new", "newer", "sid=newer"},
	} {
		j := newJar("sid=old; HttpOnly")
		first, second := begin(j, "GET", shop), begin(j, "GET", shop)
		if c.overtaken {
			first, second = second, first
		}
		answer(first, "sid="+c.arrives+"; HttpOnly")
		answer(second, "sid="+c.then+"; HttpOnly")
		if got := cookiesFor(j, "GET", shop); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestEachChangeIsSavedInOrderAndAFailedSaveIsMadeUp(t *testing.T) {
	var saved []int
	var failure error
	j := New(Contents{Sites: []string{"shop.example"}}, func(c Contents) error {
		saved = append(saved, len(c.Cookies))
		return failure
	})
	var visits sync.WaitGroup
	for i := range 10 {
		visits.Go(func() { answer(begin(j, "GET", shop), fmt.Sprintf("c%d=1; HttpOnly", i/2)) })
	}
	visits.Wait()
	failure = errors.New("it quotes hunter2")
	if err := begin(j, "GET", shop).StoreCookies(http.Header{"Set-Cookie": {"a=hunter2; HttpOnly"}}); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
	failure = nil
	answer(begin(j, "GET", shop), "a=hunter2; HttpOnly")
	if !slices.Equal(saved, []int{1, 2, 3, 4, 5, 6, 6}) || j.Contents().Rotates {
		t.Errorf("saved %v of %+v", saved, j.Contents())
	}
}

func TestWhichValuesAreMasked(t *testing.T) {
	v := begin(newJar("sid=old-0123456789ab; HttpOnly", "far=s%3A0123456789abcde; HttpOnly; Path=/far", "short=123456789012345; HttpOnly", "My_XSRF=form-0123456789ab; HttpOnly"), "GET", shop)
	answer(v, "sid=new-0123456789ab; HttpOnly", "refused=bad-0123456789ab; HttpOnly; Domain=other.example")
	for text, masked := range map[string]bool{
		"old-0123456789ab": true, "new-0123456789ab": true, "bad-0123456789ab": true, "s:0123456789abcde": true,
		"123456789012345": false, "form-0123456789ab": false,
	} {
		if got := v.Masks().Text(text); (got == strings.Repeat("*", len(text))) != masked {
			t.Errorf("%s became %s", text, got)
		}
	}
}
