package e2e

import (
	"fmt"
	"html"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"testing"
	"time"

	"cubby/client"
)

// callSites are two sites that both serve testdata/calls, and a few pages that misbehave.
var callSites = sync.OnceValues(func() (string, string) {
	mux := http.NewServeMux()
	mux.Handle("/", http.FileServer(http.Dir("testdata/calls")))
	mux.HandleFunc("/page", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		_, _ = io.WriteString(w, "<!doctype html>"+r.FormValue("html"))
	})
	mux.HandleFunc("/slow", func(http.ResponseWriter, *http.Request) { time.Sleep(500 * time.Millisecond) })
	mux.HandleFunc("/never", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	mux.HandleFunc("/broken", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) })
	mux.HandleFunc("/away", func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, r.FormValue("to"), http.StatusFound) })
	mux.HandleFunc("/report.csv", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Disposition", "attachment")
		_, _ = io.WriteString(w, "a,b\n")
	})
	mux.HandleFunc("/echo", echoForm)
	return shop.Serve("pages.calls.example", mux), shop.Serve("other-calls.example", mux)
})

func echoForm(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	parts, err := r.MultipartReader()
	if err != nil {
		return
	}
	for {
		part, err := parts.NextPart()
		if err != nil {
			return
		}
		content, _ := io.ReadAll(part) // the test sees what is missing
		_, _ = io.WriteString(w, "<pre>"+html.EscapeString(fmt.Sprintf("%s%s=%q", part.FormName(), part.FileName(), content))+"</pre>")
	}
}

// browserSession is a sandbox whose methods make browser calls that must succeed, unless their names begin with try.
type browserSession struct {
	box
	site, other string
}

func newBrowserSession(t *testing.T, request client.CreateRequest) browserSession {
	site, other := callSites()
	request.Network = allowing(site, other)
	return browserSession{create(t, shared.Client, request), site, other}
}

// run gives a subtest the same sandbox.
func (s browserSession) run(name string, test func(*testing.T, browserSession)) {
	s.t.Run(name, func(t *testing.T) {
		s.t = t
		test(t, s)
	})
}

func (s browserSession) tryOpen(request client.NavigateRequest) (client.Page, error) {
	return s.c.Navigate(s.t.Context(), s.ID, request)
}

func (s browserSession) open(path string) client.Page {
	s.t.Helper()
	return must(s.tryOpen(client.NavigateRequest{URL: s.site + path}))(s.t)
}

func pageOf(source string) string { return "/page?html=" + url.QueryEscape(source) }

func (s browserSession) tabs() []client.Tab {
	s.t.Helper()
	return must(s.c.ListTabs(s.t.Context(), s.ID))(s.t)
}

func (s browserSession) markdown(selector string) string {
	s.t.Helper()
	return must(s.c.Markdown(s.t.Context(), s.ID, client.ReadOptions{Selector: selector}))(s.t).Text
}

func (s browserSession) outline() string {
	s.t.Helper()
	return must(s.c.Accessibility(s.t.Context(), s.ID, client.ReadOptions{}))(s.t).Text
}

// refIn finds the element of a snapshot's line that starts with the words.
func (s browserSession) refIn(snapshot, words string) client.Element {
	s.t.Helper()
	found := regexp.MustCompile(`(?m)^ *- ` + regexp.QuoteMeta(words) + `.*? \[ref=([^\]]+)\]`).FindStringSubmatch(snapshot)
	if found == nil {
		s.t.Fatalf("the snapshot has no ref for %s:\n%s", words, snapshot)
	}
	return client.Element{Ref: found[1]}
}

func css(selector string) client.Element { return client.Element{Selector: selector} }

// shortTimeout is for a call that should time out. It is long enough for the call to look at the page on a
// busy machine.
var shortTimeout = client.InTab{TimeoutSeconds: 2}

func (s browserSession) tryClick(element client.Element, in client.InTab) error {
	return errorOf(s.c.Click(s.t.Context(), s.ID, client.ClickRequest{Element: element, InTab: in}))
}

func (s browserSession) click(element client.Element) client.Page {
	s.t.Helper()
	return must(s.c.Click(s.t.Context(), s.ID, client.ClickRequest{Element: element}))(s.t)
}

func (s browserSession) tryType(element client.Element, text string) error {
	return errorOf(s.c.Type(s.t.Context(), s.ID, client.TypeRequest{Element: element, Text: text}))
}

func (s browserSession) press(key string) client.Page {
	s.t.Helper()
	return must(s.c.Press(s.t.Context(), s.ID, client.PressRequest{Key: key}))(s.t)
}

func (s browserSession) tryChoose(element client.Element, paths ...string) error {
	return errorOf(s.c.ChooseFiles(s.t.Context(), s.ID, client.ChooseFilesRequest{Element: element, Paths: paths}))
}

// privateFile writes a file with mode 0600. The browser's user could not read a copy that kept this mode.
func privateFile(t *testing.T, name, content string) string {
	file := filepath.Join(t.TempDir(), name)
	check(t, os.WriteFile(file, []byte(content), 0o600))
	return file
}

func wantNone(t *testing.T, what, got string, unwanted ...string) {
	t.Helper()
	for _, part := range unwanted {
		if anyHas([]string{got}, part) {
			t.Errorf("%s has %q:\n%.2000s", what, part, got)
		}
	}
}
