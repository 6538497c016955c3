package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"

	"cubby/client"
	"cubby/e2e/fixture"
)

// fetch makes one request, with headers as pairs, and follows no redirect.
func fetch(t *testing.T, method, address, body string, headers ...string) httpReply {
	t.Helper()
	request := must(http.NewRequestWithContext(t.Context(), method, address, strings.NewReader(body)))(t)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	check(t, err)
	defer response.Body.Close()
	return httpReply{response.StatusCode, response.Header, string(must(io.ReadAll(response.Body))(t))}
}

func TestPortsOfTheGuest(t *testing.T) {
	t.Parallel()
	b := create(t, shared.Client, client.CreateRequest{Network: allowing()})
	port := must(b.c.GetPort(t.Context(), b.ID, 8123))(t)
	wantEqual(t, "listening at first", port.Listening, false)
	wantError(t, fetch(t, "GET", port.ProxyURL, "").asError(), 409, client.CodePortClosed, "8123")
	wantError(t, errorOf(b.c.DialPort(t.Context(), b.ID, 8123)), 409, client.CodePortClosed)

	check(t, b.write("server.py", readFile(t, "testdata/port_server.py")))
	b.start("python3 server.py")
	fixture.Eventually(t, "it listens", func() bool { return len(must(b.c.ListPorts(t.Context(), b.ID))(t)) > 0 })
	wantEqual(t, "ports", fmt.Sprint(must(b.c.ListPorts(t.Context(), b.ID))(t)), fmt.Sprint([]client.Port{{Port: 8123, Listening: true, ProxyURL: port.ProxyURL}}))

	reply := fetch(t, "POST", port.ProxyURL+"a%2Fb//c?x=1;y", strings.Repeat("x", 20<<20),
		"Content-Type", "text/csv", "Authorization", "Bearer "+shared.Key, "Cookie", "own=hidden; sandbox-visit=1")
	wantContains(t, "what the guest got", reply.body, `"/a%2Fb//c?x=1;y"`, `"bytes": 20971520`, `"text/csv"`, `"Host": "localhost:8123"`, `"Cookie": "visit=1"`)
	wantNone(t, "what the guest got", reply.body, shared.Key, "hidden", "/proxy/")
	wantContains(t, "the guest's own credential", fetch(t, "GET", port.ProxyURL, "", "Authorization", "Basic b3du").body, "Basic b3du")
	root, away := must(url.Parse(port.ProxyURL))(t).Path, fetch(t, "GET", port.ProxyURL+"away", "").header
	wantEqual(t, "a redirect", away.Get("Location"), root+"next?a=b")
	wantEqual(t, "a cookie", away.Get("Set-Cookie"), "sandbox-visit=1; Path="+root)
	wantEqual(t, "a header for the whole origin", away.Get("Clear-Site-Data"), "")
	wantContains(t, "the page's policy", away.Get("Content-Security-Policy"), "sandbox ")
	wantError(t, fetch(t, "GET", strings.Replace(port.ProxyURL, "/8123/", "/9222/", 1), "").asError(), 401, client.CodeUnauthorized)

	// The browser's own port has a WebSocket to try.
	var version struct{ WebSocketDebuggerURL string }
	browserURL := must(b.c.GetPort(t.Context(), b.ID, 9222))(t).ProxyURL
	check(t, json.Unmarshal([]byte(fetch(t, "GET", browserURL+"json/version", "").body), &version))
	socket := dialCDP(t, browserURL+strings.TrimPrefix(version.WebSocketDebuggerURL, "ws://localhost:9222/"))
	wantEqual(t, "a proxied WebSocket", socket.evaluate(`"open"`), "open")

	forward := shared.cubby(t, "sandbox", "forward", b.ID, "0:8123")
	forward.Stdout = nil
	printed := bufio.NewReader(must(forward.StdoutPipe())(t))
	check(t, forward.Start())
	local := "http://" + strings.TrimSpace(must(printed.ReadString('\n'))(t))
	wantContains(t, "through the tunnel", fetch(t, "POST", local+"/raw", strings.Repeat("x", 5<<20), "Cookie", "own=1").body, `"/raw"`, `"bytes": 5242880`, "own=1")
	check(t, forward.Process.Signal(os.Interrupt))
	forward.exits(t, 130)

	shared.cubby(t, "sandbox", "revoke-tokens", b.ID).exits(t, 0)
	fixture.Eventually(t, "the WebSocket is cut", func() bool { return socket.try("Browser.getVersion", nil, new(any)) != nil })
	wantError(t, fetch(t, "GET", port.ProxyURL, "").asError(), 401, client.CodeUnauthorized, "revoked")
	wantNoneHas(t, shared.recordsAndLog(t), root[strings.LastIndex(root, "."):])
}
