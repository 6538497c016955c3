package login

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"cubby/internal/guest/proto/devtools"
	"cubby/internal/guest/proto/wire"
)

// events turns a step, such as "land /login", into the events that Chromium sends for it.
func events(step string) []devtools.Message {
	verb, path, _ := strings.Cut(step, " ")
	event := func(method, params string) devtools.Message {
		return devtools.Message{Method: "Page." + method, Params: []byte(strings.ReplaceAll(params, "URL", `"https://a.example`+path+`"`))}
	}
	started := event("frameStartedNavigating", `{"frameId": "main", "url": URL}`)
	return map[string][]devtools.Message{
		"goto":   {started},
		"click":  {event("frameRequestedNavigation", `{"frameId": "main", "url": URL, "reason": "anchorClick"}`), started},
		"script": {event("frameRequestedNavigation", `{"frameId": "main", "url": URL, "reason": "scriptInitiated"}`), started},
		"land":   {event("frameNavigated", `{"frame": {"id": "main", "url": URL}}`)},
		"fail":   {event("frameNavigated", `{"frame": {"id": "main", "url": "chrome-error://chromewebdata/", "unreachableUrl": URL}}`)},
		"frame":  {event("frameNavigated", `{"frame": {"id": "inner", "url": URL}}`)},
		"route":  {event("navigatedWithinDocument", `{"frameId": "main", "url": URL}`)},
	}[verb]
}

func TestBeingSentToTheLoginPage(t *testing.T) {
	for steps, want := range map[string]bool{
		"goto /orders, land /orders":                             false,
		"goto /orders, land /login?next=1":                       true,
		"goto /orders, fail /login":                              true,
		"goto /orders, land /login, goto /other, land /other":    true,
		"goto /orders, land /orders, script /login, land /login": true,
		"goto /orders, land /orders, route /login":               true,
		"goto /orders, land /orders, frame /login":               false,
		"goto /orders, land /login-history":                      false,
		"goto /login, land /login":                               false,
		"click /login, land /login, route /login#password":       false,
		// Single sign-on comes back by itself, and a form that a task fills in takes longer.
		"goto /orders, land /login, script /orders, land /orders":      false,
		"goto /orders, land /login, route /orders":                     false,
		"goto /orders, land /login, wait, click /orders, land /orders": true,
	} {
		synctest.Test(t, func(t *testing.T) {
			m := &Manager{}
			p := &page{Page: devtools.Page{TargetID: "main"}, context: &browserContext{browser: &browser{manager: m}, visited: &originSet{}}}
			during := m.Logouts.Since()
			for step := range strings.SplitSeq(steps, ", ") {
				if step == "wait" {
					time.Sleep(2 * bounceGrace)
				}
				for _, event := range events(step) {
					p.onNavigation(event, wire.LoginPage{URL: "https://a.example/login", Exact: true})
				}
			}
			if got := fmt.Sprint(during(), m.Logouts.Take(), m.Logouts.Take(), m.Logouts.Since()()); got != fmt.Sprint(want, want, false, false) {
				t.Errorf("%s: during, taken, taken again and afterwards are %s", steps, got)
			}
		})
	}
}
