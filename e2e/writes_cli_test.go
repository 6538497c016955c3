package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"cubby/client"
	"cubby/e2e/fixture"
)

// TestWriteRulesFromTheCommandLine follows an owner, who learns a profile's rules and decides its held requests, and
// an agent, who has only an agent's key. The site's own counts say what was sent.
func TestWriteRulesFromTheCommandLine(t *testing.T) {
	store := newTestShop("cli-writes")
	var searches, purchases atomic.Int64
	routes := http.NewServeMux()
	routes.HandleFunc("POST /search", func(http.ResponseWriter, *http.Request) { searches.Add(1) })
	routes.HandleFunc("POST /buy", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, "purchase %d", purchases.Add(1)) // the test checks what arrives
	})
	routes.HandleFunc("GET /", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprint(w, `<html><form method=post action=/buy><input name=qty value=2><button>Buy</button></form>`) // as above
	})
	till := newSite("cli-till.example", routes.ServeHTTP)
	request := store.request()
	request.Network = allowing(store.url, till.url)
	request.Cookies = "sealed"
	request.Check.MaxAgeSeconds = nil // forks may share a check, which saves time
	newProfile(t, shared.Client, "cli-writes", request)

	stderrOf := func(p *program) string {
		p.exits(t, 0)
		return p.stderr.String()
	}
	owner := func(args ...string) *program { return shared.cubby(t, args...) }
	var key client.Key
	created := owner("key", "create", "--role", "agent", "--profile", "cli-writes", "--json").exits(t, 0)
	check(t, json.Unmarshal([]byte(created), &key))
	defer func() { check(t, shared.Client.DeleteKey(t.Context(), key.ID)) }()
	agent := func(args ...string) *program { return shared.cubbyAs(t, key.Secret, args...) }
	decide := func(verdict string) {
		var held []client.Approval
		fixture.Eventually(t, "a request is held", func() bool {
			check(t, json.Unmarshal([]byte(owner("approval", "list", "--json").exits(t, 0)), &held))
			return len(held) == 1
		})
		wantContains(t, "approval get", owner("approval", "get", held[0].ID).exits(t, 0), `"qty" = "2"`)
		agent("approval", "approve", held[0].ID).exits(t, 1)
		owner("approval", verdict, held[0].ID).exits(t, 0)
	}
	search := "curl -s -d q=tea " + till.url + "/search\n"
	shopping := scriptFile(t, "shop.sh", search+"curl -s -d qty=2 "+till.url+"/buy\n")

	learnt := stderrOf(agent("run", scriptFile(t, "search.sh", search), "--profile", "cli-writes", "--learn-writes"))
	searchRule := "POST " + till.url + "/search"
	wantContains(t, "what was learnt", learnt, "cubby profile set cli-writes --read-only ", "--allow-write '"+searchRule+"'")
	owner("profile", "set", "cli-writes", "--read-only", "--allow-write", searchRule).exits(t, 0)
	// The shop's start page opens a WebSocket, at a moment of its own.
	owner("profile", "set", "cli-writes", "--allow-write", "wss://cli-writes.example:*/ws").exits(t, 0)
	wantContains(t, "a read-only batch", stderrOf(agent("batch", shopping, "--profile", "cli-writes")),
		"sent "+searchRule, "1 refused", "refused POST "+till.url+"/buy", "cubby profile set cli-writes --allow-write")
	wantEqual(t, "searches and purchases", fmt.Sprint(searches.Load(), purchases.Load()), "2 0")

	owner("profile", "set", "cli-writes", "--ask").exits(t, 0)
	run := agent("run", shopping, "--profile", "cli-writes")
	check(t, run.Start())
	decide("approve")
	wantEqual(t, "the script's output", run.exits(t, 0), "purchase 1")
	wantContains(t, "an approved run", run.stderr.String(), "0 refused", "it was approved by")

	id := strings.TrimSpace(agent("sandbox", "create", "--profile", "cli-writes").exits(t, 0))
	agent("browser", "open", id, till.url).exits(t, 0)
	click := agent("browser", "click", id, "button")
	check(t, click.Start())
	decide("deny")
	wantContains(t, "a denied click", stderrOf(click), "refused POST "+till.url+"/buy: it was denied")
	agent("sandbox", "delete", id).exits(t, 0)
	wantContains(t, "the record", agent("sandbox", "writes", id).exits(t, 0), "it was denied")

	model := mcpAs(t, key.Secret, "--profile", "cli-writes", "--deny-write", "POST /buy").overStdio(t)
	model.call("open", toolArgs{"url": till.url})
	model.call("click", toolArgs{"selector": "button"}, "1 refused", "refused POST "+till.url+"/buy")
	model.call("wait_for_approval", nil, "Nothing waits")
	check(t, model.Close())
	wantEqual(t, "purchases", purchases.Load(), 1)
}
