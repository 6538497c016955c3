package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"cubby/client"
	"cubby/e2e/fixture"
)

func serveEndlessly(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/endless" {
		_ = http.NewResponseController(w).Flush() // the guest waits either way
		<-r.Context().Done()
	}
}

// requestLoop requests a URL in a tight loop. It looks up the address only once, so its packets are the first
// that a new gateway sees.
const requestLoop = `address=$(getent hosts "$HOST" | cut -d' ' -f1); while :; do curl -s --resolve "$HOST:$PORT:$address" "https://$HOST:$PORT/"; done`

func TestATighterPolicyHoldsAtOnceAndEverAfter(t *testing.T) {
	t.Parallel()
	s := startServer(t, t.TempDir(), "--allow-private", "127.0.0.1/32", "--trust-ca", shop.CAPath())
	kept, lost := newSite("kept.example", serveEndlessly), newSite("lost.example", serveEndlessly)
	b := create(t, s.Client, client.CreateRequest{Template: "base", Network: allowing(kept.url, lost.url)})
	keptStream, lostStream := b.start("curl -sS "+kept.url+"/endless"), b.start("curl -sS "+lost.url+"/endless")
	b.start(fmt.Sprintf("HOST=lost.example PORT=%d; %s", shop.Port(), requestLoop))
	fixture.Eventually(t, "all three have begun", func() bool {
		return anyHas(kept.requests(), "endless") && anyHas(lost.requests(), "endless") && len(lost.requests()) > 1
	})
	running := func(command client.Command) bool {
		return must(b.c.GetCommand(t.Context(), b.ID, command.ID))(t).Exit == nil
	}

	for entry, cause := range map[string]string{"*.co.uk": "anyone can register", "shop example": "space", "https://a.example@b.example": "user name"} {
		wantError(t, errorOf(b.c.SetNetwork(t.Context(), b.ID, *allowing(kept.url, entry))), 400, client.CodeInvalidRequest, entry, cause)
	}
	wantEqual(t, "after a refused change", running(lostStream) && len(b.get().Network.Allow) == 2, true)

	b.setNetwork(allowing(fmt.Sprintf("HTTPS://Kept.Example.:%d/login, bücher.example", shop.Port())))
	fixture.Eventually(t, "the stream has been cut", func() bool { return !running(lostStream) })
	wantEqual(t, "the other stream runs", running(keptStream), true)
	arrived := len(lost.requests())
	stillHolds := func(when string, b box) {
		t.Helper()
		refusals := func() int {
			return strings.Count(strings.Join(b.verdicts(), "\n"), fmt.Sprintf("denied lost.example:%d not in", shop.Port()))
		}
		before := refusals()
		wantEqual(t, when+", the allowed host", b.statusFrom(kept.url), "200")
		fixture.Eventually(t, when+", it has tried again", func() bool { return refusals() > before })
		wantEqual(t, when+", requests at the denied host", len(lost.requests()), arrived)
	}
	fork := b.fork(client.ForkRequest{})
	stillHolds("in a fork", fork)
	fork.delete()
	b.hibernate()
	stillHolds("after a wake", b)
	b.awaitVerdicts("cut: not in the allow list") // from before the hibernation
	s.Stop(syscall.SIGKILL)
	check(t, s.Start())
	stillHolds("after the server's crash", b)

	b.hibernate()
	b.setNetwork(allowing())
	wantEqual(t, "a change does not wake it", b.get().Status, "hibernated")
	wantEqual(t, "a fork of the hibernated sandbox", b.fork(client.ForkRequest{}).statusFrom(kept.url), "000")
	wantEqual(t, "the hibernated sandbox", b.statusFrom(kept.url), "000")
	wantEqual(t, "events", len(b.events("network_changed")), 2)
	b.delete()
	b.awaitVerdicts("cut: not in the allow list", "denied kept.example")
}

func TestASandboxCannotWidenItsTenantsPolicy(t *testing.T) {
	t.Parallel()
	inside, outside := newSite("inside.example", serveEndlessly), newSite("outside.example", blank)
	c, _ := shared.tenant(t, "fenced")
	wantError(t, errorOf(c.SetTenantNetwork(t.Context(), "fenced", client.Network{})), 403, client.CodeForbidden)
	shared.cubby(t, "tenant", "network", "fenced", "--allow", inside.url).exits(t, 0)
	must(shared.Client.SetQuota(t.Context(), "fenced", client.Quota{MaxSandboxes: 5}))(t)

	b := create(t, c, client.CreateRequest{Template: "base", Network: &client.Network{Allow: []string{outside.url}, ReportOnly: true}})
	wantEqual(t, "inside and outside", b.statusFrom(inside.url)+" "+b.statusFrom(outside.url), "200 000")
	wantError(t, errorOf(c.SetProxy(t.Context(), b.ID, client.Proxy{Server: "outside.example:3128"})), 403, client.CodeForbidden, "the tenant's policy")
	wantError(t, errorOf(shared.Client.SetNetwork(t.Context(), b.ID, client.Network{})), 404, client.CodeNotFound)
	wantError(t, errorOf(shared.Client.ListEgress(t.Context(), b.ID)), 404, client.CodeNotFound)

	b.start("curl -sS " + inside.url + "/endless")
	fixture.Eventually(t, "it has begun", func() bool { return anyHas(inside.requests(), "endless") })
	must(shared.Client.SetTenantNetwork(t.Context(), "fenced", *allowing()))(t)
	b.awaitVerdicts("denied outside.example:0 the tenant's policy", "cut: the tenant's policy")

	build := must(c.BuildTemplate(t.Context(), client.BuildRequest{Spec: client.TemplateSpec{Name: "leaky", Base: "base", Run: []string{"curl -sS " + outside.url}}}))(t)
	_, err := c.FollowBuild(t.Context(), build.ID, func(client.BuildLine) error { return nil })
	wantContains(t, "a build", fmt.Sprint(err), "outside.example: the tenant's policy")
	wantEqual(t, "requests outside", len(outside.requests()), 0)
}

const proxyPassword = "pr0xy-pa55"

// newProxy tunnels to one site, for the user "me", and counts its tunnels.
func newProxy(t *testing.T, name string) (url string, tunnels *atomic.Int32) {
	const login = "Basic bWU6cHIweHktcGE1NQ=="
	tunnels = new(atomic.Int32)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") != login || !strings.HasPrefix(r.Host, name+":") {
			t.Errorf("the proxy was asked %s %s %v", r.Method, r.Host, r.Header)
		}
		tunnels.Add(1)
		onward := must(net.Dial("tcp", fmt.Sprint("127.0.0.1:", shop.Port())))(t)
		defer onward.Close()
		guest, _, err := http.NewResponseController(w).Hijack()
		check(t, err)
		defer guest.Close()
		// What fails here shows in the guest.
		_, _ = io.WriteString(guest, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(guest, onward) }()
		_, _ = io.Copy(onward, guest)
	}))
	t.Cleanup(proxy.Close)
	return proxy.URL, tunnels
}

func TestAProxyCarriesOnlyWhatThePolicyAllows(t *testing.T) {
	t.Parallel()
	near, far := newSite("near.example", blank), newSite("far.example", blank)
	proxy, tunnels := newProxy(t, "near.example")
	made := shared.cubby(t, "sandbox", "create", "--template", "base", "--allow", near.url, "--proxy", strings.Replace(proxy, "//", "//me@", 1))
	made.Env = append(made.Env, "CUBBY_PROXY_PASSWORD="+proxyPassword)
	b := deleteAtEnd(t, shared.Client, client.Sandbox{ID: strings.TrimSpace(made.exits(t, 0))})
	wantEqual(t, "near and far", b.statusFrom(near.url)+" "+b.statusFrom(far.url), "200 000")
	wantEqual(t, "what is shown", b.get().Proxy, proxy)
	wantEqual(t, "a fork", b.fork(client.ForkRequest{}).statusFrom(near.url), "200")
	wantEqual(t, "tunnels", tunnels.Load(), 2)

	shared.cubby(t, "sandbox", "proxy", b.ID, "none").exits(t, 0)
	wantEqual(t, "without it", fmt.Sprint(b.statusFrom(near.url), tunnels.Load()), "2002")
	wantEqual(t, "a URL alone", shared.send(t, shared.Key, "PUT", "/v1/sandboxes/"+b.ID+"/proxy", fmt.Sprintf("%q", strings.Replace(proxy, "//", "//me:"+proxyPassword+"@", 1))).status, 200)
	wantEqual(t, "with it again", fmt.Sprint(b.statusFrom(near.url), tunnels.Load()), "2003")
	wantNoneHas(t, shared.recordsAndLog(t), proxyPassword)
}
