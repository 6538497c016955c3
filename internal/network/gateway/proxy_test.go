package gateway

import (
	"bufio"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
)

func TestProxiesAsPeopleWriteThem(t *testing.T) {
	for typed, want := range map[string]string{
		" Proxy.Example:3128 ":                  "http://proxy.example:3128  ",
		"HTTP://proxy.example/":                 "http://proxy.example:80  ",
		"me:p@ss:word@proxy.example:8080":       "http://proxy.example:8080 me p@ss:word",
		"socks5h://CORP%5Cme:p%2Fw@[::1]":       `socks5://[::1]:1080 CORP\me p/w`,
		"socks5://bücher.example.:9":            "socks5://xn--bcher-kva.example:9  ",
		"https://me:hunter2@proxy.example":      "only HTTP and SOCKS5",
		"http://me:hunter2/x@proxy.example":     "%2F",
		"http://me:hunter2@":                    "names no host",
		"http://:hunter2@proxy.example":         "no user name",
		"http://me:hunter2@proxy.example:99999": "from 1 to 65535",
		"proxy.example:3128:me:hunter2":         "not a URL",
		"":                                      "names no host",
	} {
		proxy, err := ParseProxy(typed, "", "")
		if got := proxy.Server() + " " + proxy.user + " " + proxy.password; err == nil && got != want {
			t.Errorf("%q: got %q", typed, got)
		} else if err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2")) {
			t.Errorf("%q: got %v", typed, err)
		}
	}
}

func freePort(t *testing.T) uint16 {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer func() { check(t, listener.Close()) }()
	return portOf(listener.Addr())
}

// startRealProxy runs Debian's tinyproxy or microsocks, with the login me:hunter2. Its connections come from 127.0.0.7.
// Tests give it addresses alone, so that it asks no resolver.
func startRealProxy(t *testing.T, scheme string) (server string) {
	port := freePort(t)
	argv := []string{"microsocks", "-i", "127.0.0.1", "-p", fmt.Sprint(port), "-b", "127.0.0.7", "-u", "me", "-P", "hunter2"}
	if scheme == httpScheme {
		config := filepath.Join(t.TempDir(), "tinyproxy.conf")
		check(t, os.WriteFile(config, fmt.Appendf(nil, "Listen 127.0.0.1\nPort %d\nBind 127.0.0.7\nBasicAuth me hunter2\nTimeout 60\n", port), 0o600))
		argv = []string{"tinyproxy", "-d", "-c", config}
	}
	if _, err := exec.LookPath(argv[0]); err != nil {
		t.Skipf("%s is not installed; make test-quick installs it", argv[0])
	}
	process := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	check(t, process.Start())
	t.Cleanup(func() { _ = process.Wait() }) // it is killed
	address := fmt.Sprint("127.0.0.1:", port)
	eventually(t, "the proxy listens", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return scheme + "://" + address
}

func TestRealProxies(t *testing.T) {
	for _, scheme := range []string{httpScheme, socksScheme} {
		t.Run(scheme, func(t *testing.T) {
			server, shut := startRealProxy(t, scheme), startForbiddenSite(t)
			port := startSite(t, func(conn stream) {
				_, _ = fmt.Fprintln(conn, conn.RemoteAddr()) // the client checks it
				echo(conn)
			})
			policy := only(fmt.Sprint("127.0.0.1:", port))
			r := newRig(t, policy.Through(must(ParseProxy(server, "me", "hunter2"))))
			conn := r.dial(localhost, port)
			if from := must(bufio.NewReader(conn).ReadString('\n')); !strings.HasPrefix(from, "127.0.0.7:") {
				t.Errorf("the site was reached from %s", from)
			}
			expectEcho(t, conn)
			r.expectRefused(localhost, shut)

			r.gateway.control.Set(policy.Through(must(ParseProxy(server, "me", "wrong"))))
			expectCut(t, conn)
			r.expectRefused(localhost, port)
			expectEntry(t, r.gateway, "127.0.0.1", port, true, "the proxy refused its user name and password")
		})
	}
}

// startProxyFor sends every tunnel to one site, and answers other requests by itself, with their own headers.
func startProxyFor(t *testing.T, site *webServer) (*webServer, Proxy) {
	proxy := startWebServer(t, nil, func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect {
			_ = r.Header.Write(w) // the client checks it
			return
		}
		client, _, err := http.NewResponseController(w).Hijack()
		onward, dialErr := net.Dial("tcp", site.at("127.0.0.1"))
		if err != nil || dialErr != nil {
			t.Error(err, dialErr)
			return
		}
		_, _ = io.WriteString(client, "HTTP/1.0 200 Connection established\r\n\r\n")
		go func() { _, _ = io.Copy(onward, client); hangUp(onward) }()
		_, _ = io.Copy(client, onward)
		hangUp(client)
	})
	return proxy, must(ParseProxy(proxy.at("127.0.0.1"), "me", "hunter2"))
}

func TestAProxyIsGivenNamesAndCannotReadSecrets(t *testing.T) {
	site := startWebServer(t, sitesCA, sayOK)
	server, proxy := startProxyFor(t, site)
	r := newWebRig(t, only("outside.example").Through(proxy).With(token(tokenValue, "outside.example")))
	r.resolve("outside.example") // which the server's resolver does not know
	expectReply(t, r.client(true), 200, "ok", "https://outside.example", "X-Token", tokenStandIn)
	if !server.saw("outside.example:443") || server.saw(tokenValue) || !site.saw(tokenValue) {
		t.Errorf("the proxy saw %q, and the site %q", server.seen, site.seen)
	}

	login := base64.StdEncoding.EncodeToString([]byte("me:hunter2"))
	_, echoed := get(t, r.client(false), "http://outside.example/page?q")
	if !server.saw("http://outside.example/page?q map[Proxy-Authorization:[Basic "+login) || !strings.Contains(echoed, "Basic ****") {
		t.Errorf("the proxy saw %q, and the guest %q", server.seen, echoed)
	}
	// With no allow list another host may be named, but the proxy must not be sent there.
	r.gateway.control.Set(publicInternet().Through(proxy))
	if get(t, r.client(false), "http://outside.example/", "Host", "internal.example"); server.saw("internal.example") {
		t.Errorf("the proxy saw %q", server.seen)
	}
}

func TestATenantsDenialOfAProxysAddressCutsItsTunnels(t *testing.T) {
	server, _ := startProxyFor(t, &webServer{port: startSite(t, echo)})
	policy := publicInternet().Through(must(ParseProxy(server.at("shop.example"), "", "")))
	r := newRig(t, policy)
	conn := r.dial(r.resolve("outside.example"), 8000)
	expectEcho(t, conn)
	r.gateway.control.Set(policy.Within("tenant", publicInternet("127.0.0.1")))
	expectCut(t, conn)
}

func TestWhoeverChoseAProxyDoesNotJudgeIt(t *testing.T) {
	server, proxy := startProxyFor(t, &webServer{port: startSite(t, echo)})
	under := func(tenant Policy) Policy {
		return publicInternet().Within("profile", must(parseLists([]string{"outside.example:8000"}, []string{"127.0.0.1"}))).Within("tenant", tenant)
	}
	policy := under(publicInternet()).ProxyOf("profile").Through(proxy)
	check(t, policy.CheckProxy())
	if policy.ProxyOf("").CheckProxy() == nil || under(publicInternet("127.0.0.1")).Through(proxy).ProxyOf("profile").CheckProxy() == nil {
		t.Error("a layer that did not choose the proxy had no say")
	}
	r := newRig(t, policy)
	expectEcho(t, r.dial(r.resolve("outside.example"), 8000))
	r.expectRefused(localhost, server.port)
}

func TestAProxyOpensNothingThatIsShut(t *testing.T) {
	var asked atomic.Int32
	proxyPort := startSite(t, func(conn stream) { asked.Add(1); hangUp(conn) })
	proxy := must(ParseProxy(fmt.Sprint("127.0.0.1:", proxyPort), "", ""))
	const ownPort = 7411
	r := newRig(t, publicInternet("127.0.0.1:8000").Through(proxy), func(n *Network) {
		n.rules.allowPrivate, n.rules.ownPorts = prefixes("127.0.0.1/32"), []uint16{ownPort}
	})
	r.resolver.set("mixed.example", "127.0.0.1", "127.0.0.2")
	refused := func(name string, port uint16, reason string) {
		t.Helper()
		r.expectRefused(r.gateway.names.addressOf(name), port)
		expectEntry(t, r.gateway, name, port, false, reason)
	}
	refused("mixed.example", 443, "--allow-private")
	refused("a.localhost", 443, "--allow-private")
	refused("shop.example", 8000, "deny entry 127.0.0.1:8000")
	refused("shop.example", ownPort, "own port")
	refused("unknown.example", ownPort, "own port")

	narrowed := publicInternet().Within("tenant", only("shop.example")).Through(proxy)
	r.gateway.control.Set(narrowed)
	refused("shop.example", 443, "the proxy: the tenant's policy")
	r.gateway.control.Set(publicInternet().Through(must(ParseProxy(fmt.Sprint("127.0.0.2:", proxyPort), "", ""))))
	refused("shop.example", 443, "the proxy: a loopback address")
	if asked.Load() != 0 || narrowed.CheckProxy() == nil {
		t.Errorf("the proxy was asked %d times", asked.Load())
	}
}

func FuzzProxy(f *testing.F) {
	f.Add("socks5://me:p%2Fw@[::1]:1080")
	f.Add("proxy.example:3128")
	f.Add("HTTP/1.1 200 OK\r\nVia: x\r\n\r\nthe site's")
	f.Fuzz(func(t *testing.T, text string) {
		if proxy, err := ParseProxy(text, "", ""); err == nil {
			if again, err := ParseProxy(proxy.Server(), proxy.user, proxy.password); again != proxy {
				t.Fatalf("%+v reads back as %+v, %v", proxy, again, err)
			}
		}
		reply := strings.NewReader(text)
		if _, ok := readTunnelReply(reply); ok && !strings.HasSuffix(text[:len(text)-reply.Len()], "\n") {
			t.Fatalf("it took some of the site's bytes from %q", text)
		}
	})
}
