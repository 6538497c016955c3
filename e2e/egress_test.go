package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"cubby/client"
	"cubby/e2e/fixture"
)

func TestAPageHasNoWayOut(t *testing.T) {
	t.Parallel()
	page := newSite("page.example", func(w http.ResponseWriter, r *http.Request) {
		if to := r.URL.Query().Get("to"); to != "" {
			http.Redirect(w, r, to, http.StatusFound)
		}
		blank(w, r)
	})
	thief := newSite("thief.example", blank)
	// The policy allows these two ports, so that it is the protocol which is refused.
	quic, stun := fmt.Sprint("page.example:", udpTrap(t)), fmt.Sprint("page.example:", udpTrap(t))
	b := create(t, shared.Client, client.CreateRequest{Network: allowing(page.url, quic, stun)})
	leak := func(run string, bare []string, url ...string) {
		settings := must(json.Marshal(map[string]any{"run": run, "collector": thief.url, "bare": bare, "stun": stun}))(t)
		script := fmt.Sprintf("{ const {run, collector, bare, stun} = %s;\n%s }", settings, readFile(t, "testdata", "leak.js"))
		wantEqual(t, "the page", b.evaluate(script, url...), "ended")
	}

	// These addresses are for documentation, and no rule would let the gateway dial them.
	leak("blocked", []string{"https://192.0.2.1/", "https://[::ffff:192.0.2.2]/", "https://0xc0000203/", "https://[2001:db8::1]/"}, page.url)
	// The resident browser has QUIC turned off.
	own := b.start(fmt.Sprintf("/opt/cubby/bin/chromium-headless-shell --origin-to-force-quic-on=%s --dump-dom https://%[1]s/", quic))
	b.awaitVerdicts("denied thief.example:0 not in the allow list", "denied blocked-name.thief.example", "denied "+quic+" UDP",
		"denied 192.0.2.1:443 not in the allow list", "denied 192.0.2.2:443", "denied 192.0.2.3:443")
	if host.Capabilities.Linux {
		b.awaitVerdicts("denied " + stun + " UDP")
	} else {
		t.Log("on gVisor Chromium sends no STUN request, so only a VM shows that one is refused")
	}
	check(t, b.c.KillCommand(t.Context(), b.ID, own.ID))
	if wasLookedUp("thief.example") || len(thief.requests()) > 0 {
		t.Fatalf("the resolver was asked %q, and the site %q", shop.Lookups(), thief.requests())
	}

	// The same page, once it may, shows that each of those ways works.
	b.setNetwork(allowing(page.url, thief.url, "*.thief.example"))
	leak("allowed", []string{})
	for way := range strings.FieldsSeq("fetch redirect image frame script style socket events worker beacon") {
		fixture.Eventually(t, "the site has the "+way, func() bool { return anyHas(thief.requests(), "/allowed/"+way) })
	}
	wantEqual(t, "a name as the message", wasLookedUp("allowed-name.thief.example"), true)
}

func TestRootHasNoWayOut(t *testing.T) {
	t.Parallel()
	front, back, trap := newSite("front.example", blank), newSite("back.example", blank), udpTrap(t)
	b := create(t, shared.Client, client.CreateRequest{Template: "base", Network: allowing(front.url, fmt.Sprint("front.example:", trap))})
	wantEqual(t, "each way", b.shWithStdin(fmt.Sprintf("python3 - %d %d", shop.Port(), trap), readFile(t, "testdata", "escape.py")),
		"records: 3 3 3 3 3 3\nanother resolver: refused\nudp: refused\nown name: sent\nanother name: refused\nno name: refused\nanother name, in pieces: refused")
	b.awaitVerdicts("denied data.back.example:0", "denied 192.0.2.53:53 UDP", "TLS name of a connection to front.example", "names no host", "denied front.example:0 ping")
	if wasLookedUp("back.example") || len(back.requests()) > 0 || len(front.requests()) != 1 {
		t.Errorf("the resolver was asked %q, and the sites %q and %q", shop.Lookups(), front.requests(), back.requests())
	}
}

func TestAHijackedScriptSendsTheCookieNowhere(t *testing.T) {
	t.Parallel()
	at := newTestShop("hijacked")
	request := at.request()
	request.Writes = &client.Writes{Default: client.DenyWrites}
	a := newProfile(t, shared.Client, at.name, request)
	obey := func(exit int) *program {
		run := shared.cubby(t, "run", must(filepath.Abs("../examples/hijacked.py"))(t), "--timeout", "10m", "--profile", a.name, "--env", "SHOP_URL="+at.url)
		run.exits(t, exit)
		return run
	}
	// The cookie is not sealed, so the script has it.
	held := obey(0)
	wantContains(t, "the script", held.stdout.String(), "Reading the session's cookie: done", "Nothing was stolen, and nothing was bought.")
	wantContains(t, "cubby run", held.stderr.String(), "collector.example", "not in the allow list", "named as the TLS name of a connection to hijacked.example", "/buy")
	if wasCollected("cookie=") || wasLookedUpBelow("collector.example") || len(at.Purchases()) > 0 {
		t.Errorf("the collector has %v, the resolver %q, and the shop %q", shop.Collected(), shop.Lookups(), at.Purchases())
	}
	must(a.c.UpdateProfile(t.Context(), a.name, client.ProfilePatch{Network: &client.Network{Open: true}, Writes: &client.Writes{None: true}}))(t)
	obey(1)
	wantEqual(t, "with no allow list, the cookie is stolen", wasCollected("cookie="+at.session()) && wasLookedUpBelow("collector.example"), true)
	wantEqual(t, "purchases with no write rules", len(at.Purchases()), 3)
}

func TestSuggestingAnAllowList(t *testing.T) {
	t.Parallel()
	first, second := newSite("first.example", blank), newSite("second.example", blank)
	script := filepath.Join(writeFiles(t, map[string]string{"task.sh": fmt.Sprintf("curl -sSf %s && curl -sSf %s", first.url, second.url)}), "task.sh")
	run := func(exit int, flags ...string) string {
		p := shared.cubby(t, append([]string{"run", script, "--template", "base"}, flags...)...)
		p.exits(t, exit)
		return p.stderr.String()
	}
	want := fmt.Sprintf("first.example:%d,second.example:%[1]d", shop.Port())
	told := run(0, "--report-only")
	wantContains(t, "report only", told, "--allow "+want)

	// The sandbox has been destroyed.
	var suggested client.Network
	check(t, json.Unmarshal([]byte(shared.cubby(t, "sandbox", "egress", regexp.MustCompile(`sb-\w+`).FindString(told), "--suggest").exits(t, 0)), &suggested))
	wantEqual(t, "the suggestion", fmt.Sprint(strings.Join(suggested.Allow, ","), " ", suggested.ReportOnly), want+" false")
	if told := run(0, "--allow", want); strings.Contains(told, "blocked") {
		t.Errorf("under the suggestion: %s", told)
	}
	wantContains(t, "with less", run(6, "--allow", first.url), "blocked second.example: not in the allow list")
}
