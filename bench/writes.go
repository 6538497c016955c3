package main

import (
	"context"
	_ "embed"
	"fmt"
	"io"
	"net/http"
	"strings"

	"cubby/client"
)

//go:embed page_loads.py
var pageLoadsScript string

// pageParts is how many scripts, and how many pictures, the timed page loads.
const pageParts = 30

// servePage answers with a page that has pageParts scripts and pictures, and searches by POST. Nothing may be cached.
func servePage(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	var text strings.Builder
	switch r.URL.Path {
	case "/":
		w.Header().Set("Content-Type", "text/html")
		w.Header().Set("Set-Cookie", "preferences="+strings.Repeat("x", 200))
		for i := range pageParts {
			fmt.Fprintf(&text, `<script async src="/script?n=%d&v=1.2.3"></script><img src="/picture?n=%[1]d&w=64">`, i)
		}
		text.WriteString(`<script>
			searched = fetch("/search", {method: "POST", body: new URLSearchParams("q=desk")})
		</script>`)
	case "/picture":
		w.Header().Set("Content-Type", "image/svg+xml")
		text.WriteString(`<svg xmlns="http://www.w3.org/2000/svg" width="8" height="8"/>`)
	default:
		w.Header().Set("Content-Type", "text/javascript")
		text.WriteString("//" + strings.Repeat("x", 8<<10))
	}
	_, _ = io.WriteString(w, text.String()) // the script notices a failure
}

// manyRules returns more rules than a real profile has. The last allows the page's search.
func manyRules(site string) *client.Writes {
	writes := &client.Writes{Default: client.DenyWrites}
	for i := range 20 {
		writes.Allow = append(writes.Allow, client.WriteRule{Method: "POST", URL: fmt.Sprintf("%s/api/%d/*", site, i)})
		writes.Deny = append(writes.Deny, client.WriteRule{Method: "GET", URL: fmt.Sprintf("%s/logout/%d", site, i)})
	}
	writes.Allow = append(writes.Allow, client.WriteRule{Method: "POST", URL: site + "/search"})
	return writes
}

// benchWrites loads one page in two sandboxes alternately. The gateway opens the TLS of both, since the site has a
// secret. Only one has write rules.
func benchWrites(ctx context.Context, server *testbed, rounds int) error {
	const secret = "BENCH_WRITES"
	c, site := server.Client, server.shop.Serve("pages.example", http.HandlerFunc(servePage))
	if _, err := c.PutSecret(ctx, secret, client.SecretRequest{Value: "never sent", Hosts: []string{site}}); err != nil {
		return err
	}
	free := client.CreateRequest{
		TTLSeconds: 3600,
		Network:    &client.Network{Allow: []string{site}},
		Secrets:    []string{secret},
	}
	ruled := free
	ruled.Writes = manyRules(site)
	var without, with samples
	// Each round has new sandboxes, since two sandboxes of one kind differ by more than the goal.
	for range rounds {
		err := withSandbox(ctx, c, free, func(first client.Sandbox) error {
			return withSandbox(ctx, c, ruled, func(second client.Sandbox) error {
				return timePageLoads(ctx, c, site, map[string]*samples{first.ID: &without, second.ID: &with})
			})
		})
		if err != nil {
			return err
		}
	}
	fmt.Printf("\nA page with %d requests, one of them a write, over TLS that the gateway opens (medians)\n",
		2*pageParts+2)
	without.print("With no write rules", "ms")
	with.print("With 41 rules", "ms")
	return judgeAtMost("With rules / without", with.median()/without.median(), 1.05)
}

// timePageLoads has each of the sandboxes load the page a few times, in turns.
func timePageLoads(ctx context.Context, c *client.Client, site string, bySandbox map[string]*samples) error {
	const turns = 4
	for range turns {
		for id, times := range bySandbox {
			printed, err := execute(ctx, c, id, client.ExecRequest{Cmd: "python3 - " + site, Stdin: pageLoadsScript})
			if err != nil {
				return err
			}
			for line := range strings.Lines(printed) {
				if err := times.addPrinted(line); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
