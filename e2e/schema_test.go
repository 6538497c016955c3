package e2e

import (
	"crypto/rand"
	"encoding/json"
	"flag"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"cubby/client"
)

var (
	schemaSeed  = flag.Int("schema-seed", 1, "the seed of Schemathesis")
	schemaDepth = flag.Int("schema-depth", 1, "how many times as many requests Schemathesis sends")
)

// newFormShop is a shop whose other pages all have something for each browser call to act on.
func newFormShop() *testShop {
	b := &testShop{Storefront: shop.NewStorefront()}
	b.site = newSite("schema.example", func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/login", "/orders":
			b.ServeHTTP(w, r)
		case "/report":
			w.Header().Set("Content-Disposition", `attachment; filename="report.txt"`)
			_, _ = io.WriteString(w, "a report")
		default:
			_, _ = io.WriteString(w, `<!DOCTYPE html><h1>A form</h1><input id=text><input id=file type=file><a href=/report>Report</a>`)
		}
	})
	return b
}

// Nothing outside can be dialled or looked up. The server asks only the shop's resolver; the tenant's policy lets
// its guests and builds reach only the site; and testdata/schema rewrites what that would not bind: images and proxies.
func TestSchemathesisFindsNothing(t *testing.T) {
	s := startServer(t, t.TempDir(), "--allow-private", "127.0.0.1/32", "--trust-ca", shop.CAPath(), "--queue-seconds", "0")
	// No generated request can name it, and so none can change its quota or its policy.
	tenant := strings.ToLower(rand.Text())
	c, key := s.tenant(t, tenant)
	site := newFormShop()
	must(s.Client.SetQuota(t.Context(), tenant, client.Quota{MaxSandboxes: 4, MaxMemoryMB: 12288, MaxDiskMB: 40960, MaxStorageMB: 2048, MaxTemplates: 1}))(t)
	must(s.Client.SetTenantNetwork(t.Context(), tenant, *allowing(site.url, "proxy.example:3128")))(t)
	newProfile(t, c, "shop", site.request())
	browser := create(t, c, client.CreateRequest{Profile: "shop", TTLSeconds: 3600})
	browser.evaluate(`document.querySelector("a").click()`, site.url+"/form")
	browser.start("python3 -m http.server 8000")

	// From a file, since a key that was given to fetch it would replace those that the hooks choose.
	document := s.send(t, key, http.MethodGet, "/openapi.json", "").body
	hooks := checkoutPath(t, "e2e/testdata/schema")
	run := s.python(t, "-m", "schemathesis.cli", "--config-file", hooks+"/schemathesis.toml",
		"run", writeFiles(t, map[string]string{"openapi.json": document})+"/openapi.json", "--url", s.URL,
		"--max-examples", strconv.Itoa(5**schemaDepth), "--seed", strconv.Itoa(*schemaSeed))
	run.Env = append(run.Env, "PYTHONPATH="+hooks,
		"SCHEMA_DEPTH="+strconv.Itoa(*schemaDepth), "TENANT_KEY="+key, "SITE_URL="+site.url, "BROWSER_SANDBOX="+browser.ID)
	t.Log(run.exits(t, 0))
	wantEveryOperationReached(t, document, readFile(t, run.Dir, "statuses"))
}

// wantEveryOperationReached reads lines of an operation's id and a status that it answered with.
func wantEveryOperationReached(t *testing.T, text, statuses string) {
	var document struct {
		Paths map[string]map[string]struct {
			OperationID string
			Responses   map[string]any
		}
	}
	check(t, json.Unmarshal([]byte(text), &document))
	var total int
	var neverSucceeded []string
	for _, methods := range document.Paths {
		for _, op := range methods {
			if !strings.Contains("\n"+statuses, "\n"+op.OperationID+" ") {
				t.Errorf("%s was never called", op.OperationID)
			}
			// A WebSocket is only ever asked for without an upgrade, and this server has no fleet whose hosts could be managed.
			if op.Responses["101"] != nil || slices.Contains([]string{"drainHost", "undrainHost", "forgetHost"}, op.OperationID) {
				continue
			}
			total++
			if !strings.Contains("\n"+statuses, "\n"+op.OperationID+" 2") {
				neverSucceeded = append(neverSucceeded, op.OperationID)
			}
		}
	}
	slices.Sort(neverSucceeded)
	t.Logf("%d requests to %d operations, of which these never succeeded: %v", strings.Count(statuses, "\n"), total, neverSucceeded)
	if len(neverSucceeded)*8 > total || total == 0 {
		t.Error("over an eighth never succeeded; give them objects or a first request in testdata/schema/hooks.py")
	}
}
