package e2e

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"cubby/client"
)

func allowing(hosts ...string) *client.Network {
	return &client.Network{Allow: append([]string{}, hosts...)}
}

// statusFrom returns the HTTP status that the guest gets from a URL, or 000.
func (b box) statusFrom(url string) string {
	b.t.Helper()
	return b.exec(client.ExecRequest{Cmd: `curl -sk -m 60 -o /dev/null -w '%{http_code}' "$URL"`, Env: map[string]string{"URL": url}}).Stdout
}

func TestAllowList(t *testing.T) {
	b := create(t, shared.Client, client.CreateRequest{Template: "base", Network: allowing(shop.URL())})
	wantContains(t, "curl, trusting --trust-ca", b.sh("curl -sS "+shop.URL()+"/login"), "sign-in")
	wantEqual(t, "Python, trusting --trust-ca",
		b.shWithStdin("python3 -", fmt.Sprintf("import urllib.request as r; print(r.urlopen(%q).status)", shop.URL()+"/login")), "200")

	collected := len(shop.Collected())
	wantEqual(t, "another host", b.statusFrom(shop.CollectorURL()), "000")
	wantEqual(t, "a name that carries data", b.statusFrom("https://stolen-cookie.shop.example/"), "000")
	wantEqual(t, "another port", b.statusFrom("https://shop.example:1/"), "000")
	wantEqual(t, "requests at the other host", len(shop.Collected()), collected)
	if slices.ContainsFunc(shop.Lookups(), func(name string) bool { return strings.Contains(name, "stolen-cookie") }) {
		t.Error("a denied name reached the resolver")
	}
	verdicts := map[string]bool{}
	for _, entry := range must(b.c.ListEgress(t.Context(), b.ID))(t) {
		verdicts[fmt.Sprint(entry.Host, " ", entry.Allowed, " ", entry.BytesIn > 0, " ", entry.Reason != "")] = true
	}
	if !verdicts["shop.example true true true"] || !verdicts["collector.example false false true"] {
		t.Errorf("the log has %v", verdicts)
	}

	offline := create(t, shared.Client, client.CreateRequest{Template: "base", Network: allowing()})
	wantEqual(t, "an empty list", offline.statusFrom(shop.URL()+"/login"), "000")
	wantEqual(t, "no list", newBase(t).statusFrom(shop.URL()+"/login"), "200")
}

func TestPrivateAddressesAreRefused(t *testing.T) {
	// The operator has allowed 127.0.0.1 alone.
	shop.AddHost("elsewhere.example", netip.MustParseAddr("127.0.0.2"))
	shop.AddHost("api.example", netip.MustParseAddr("127.0.0.1"))
	b := newBase(t)
	wantEqual(t, "a loopback address", b.statusFrom(fmt.Sprintf("https://elsewhere.example:%d/", shop.Port())), "000")
	wantEqual(t, "Cubby's own API", b.statusFrom(strings.Replace(shared.URL, "127.0.0.1", "api.example", 1)+"/healthz"), "000")
	refused := map[string]string{}
	for _, entry := range must(b.c.ListEgress(t.Context(), b.ID))(t) {
		if !entry.Allowed {
			refused[entry.Host] = entry.Reason
		}
	}
	wantContains(t, "the reason", refused["elsewhere.example"], "loopback")
	wantContains(t, "the reason", refused["api.example"], "own port")
}

func TestSandboxesShareNothing(t *testing.T) {
	offline := client.CreateRequest{Template: "base", Network: allowing()}
	first, second := create(t, shared.Client, offline), create(t, shared.Client, offline)
	first.sh("touch /workspace/mine /tmp/mine /dev/shm/mine /usr/mine")
	first.start("python3 -m http.server 8000")
	address := first.sh("ip -4 -o address show eth0 | awk '{print $4}' | cut -d/ -f1")
	first.sh("until curl -so /dev/null " + address + ":8000; do sleep 0.2; done")

	wantEqual(t, "files", second.sh("ls /workspace/mine /tmp/mine /dev/shm/mine /usr/mine 2>/dev/null; true"), "")
	wantEqual(t, "interfaces", second.sh("ip -o link | awk -F': ' '{print $2}' | sort"), "eth0\nlo")
	gateway := second.sh("ip route | awk '/default/ {print $3}'")
	wantEqual(t, "the other's address", second.statusFrom("http://"+address+":8000/"), "000")
	wantEqual(t, "the gateway", second.statusFrom("http://"+gateway+":8000/"), "000")
	if !host.Capabilities.Linux {
		return // its guests have no table of local routes
	}
	// Even when root gives up that address, so that packets for it do leave.
	second.sh(fmt.Sprintf("ip route del table local %[1]s; ip route add %[1]s via %[2]s; curl -s -m 2 %[1]s:8000 > got; ip route del %[1]s; "+
		"ip route add table local local %[1]s dev eth0; test ! -s got", address, gateway))
}

func TestNothingInTheGuestReachesItsAgent(t *testing.T) {
	b := newBase(t)
	const dial = `import socket
for host in ("127.0.0.1", "100.127.255.2"):
    try:
        print(socket.create_connection((host, 1), 20).recv(1) or "dropped")
    except ConnectionError:
        print("dropped")`
	wantEqual(t, "answers", b.shWithStdin("python3 -", dial), "dropped\ndropped")
}
