package e2e

import (
	"context"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/coder/websocket"

	"cubby/client"
)

func TestEveryPageOfTheConsole(t *testing.T) {
	t.Parallel()
	key := must(shared.Client.CreateKey(t.Context(), client.KeyRequest{Tenant: "team", Admin: true}))(t)
	c := must(client.New(shared.URL, key.Secret))(t)
	t.Cleanup(func() {
		for _, snapshot := range must(c.ListSnapshots(context.Background(), client.SnapshotFilter{}))(t) {
			_ = c.DeleteSnapshot(context.Background(), snapshot.ID) // some go with their forks
		}
	})
	_, strangerKey := shared.tenant(t, "outsider")

	// A browser that only says what it was given, and what is in that.
	dir := writeFiles(t, map[string]string{"browser": "#!/bin/sh\n" + `{ echo "$1"; cat "${1#file://}"; } > "$0.saw"`})
	open := shared.cubbyAs(t, key.Secret, "open")
	open.Env = append(open.Env, "BROWSER="+dir+"/browser", "HOME="+dir)
	open.exits(t, 0)
	argument, page, _ := strings.Cut(readFile(t, dir, "browser.saw"), "\n")
	wantNone(t, "the browser's argument", argument, "ticket")
	_, err := os.Stat(filepath.Dir(strings.TrimPrefix(argument, "file://")))
	wantEqual(t, "the page is removed", os.IsNotExist(err), true)
	inChromium(t, "pages.cjs", key.Secret, "STRANGER_KEY="+strangerKey, "SIGN_IN_URL="+regexp.MustCompile(`http://[^"]+`).FindString(page))
}

func TestTheConsolesTerminalKeepsItsGrid(t *testing.T) {
	inChromium(t, "terminal.mjs", "")
}

// consoleSession makes requests as a browser would, with a session's cookie and proof.
type consoleSession struct {
	t             *testing.T
	s             *server
	cookie, proof string
}

func (c consoleSession) send(method, path, body string, headers ...string) httpReply {
	request := must(http.NewRequestWithContext(c.t.Context(), method, c.s.URL+path, strings.NewReader(body)))(c.t)
	request.Header = http.Header{"Cookie": {c.cookie}, "Cubby-Proof": {c.proof}, "Origin": {c.s.URL}}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
		if headers[i] == "Host" {
			request.Host = headers[i+1]
		}
	}
	return doRequest(c.t, request)
}

func (s *server) signIn(t *testing.T, key string, headers ...string) consoleSession {
	t.Helper()
	reply := consoleSession{t: t, s: s}.send(http.MethodPost, "/console/session", `{"key": " `+key+`\n"}`, headers...)
	var given struct{ Proof string }
	check(t, json.Unmarshal([]byte(reply.body), &given))
	wantContains(t, "the cookie", reply.header.Get("Set-Cookie"), "HttpOnly", "SameSite=Strict")
	cookie, _, _ := strings.Cut(reply.header.Get("Set-Cookie"), ";")
	return consoleSession{t, s, cookie, given.Proof}
}

func TestConsoleSessions(t *testing.T) {
	t.Parallel()
	s := startServer(t, t.TempDir(), "--console-host", "https://Cubby.example/")
	session := s.signIn(t, s.Key)
	const secrets, body = "/v1/secrets/A", `{"value": "x", "hosts": ["a.example"]}`
	for want, cases := range map[int][][]string{
		200: {{"Sec-Fetch-Site", "same-origin"}},
		401: {{"Cubby-Proof", ""}, {"Cookie", ""}, {"Cubby-Proof", s.signIn(t, s.Key).proof}},
		403: {{"Origin", "https://evil.example"}, {"Origin", "null"}, {"Origin", ""}, {"Origin", "http://127.0.0.1:1"}, {"Sec-Fetch-Site", "same-site"}, {"Host", "rebound.example"}},
	} {
		for _, headers := range cases {
			wantEqual(t, strings.Join(headers, ": "), session.send(http.MethodPut, secrets, body, headers...).status, want)
		}
	}
	wantEqual(t, "a change with its proof in the query", session.send(http.MethodPut, secrets+"?proof="+session.proof, body, "Cubby-Proof", "").status, 401)
	for _, path := range []string{"/v1/keys", "/v1/console-links"} {
		wantError(t, session.send(http.MethodPost, path, "").asError(), 403, client.CodeForbidden, "API key itself")
	}
	for _, headers := range [][]string{{"Origin", "https://evil.example"}, {"Origin", "http://127.0.0.1:1"}, {"Origin", "http://rebound.example", "Host", "rebound.example"}} {
		wantEqual(t, "signing in from "+headers[1], session.send(http.MethodPost, "/console/session", `{"key": "`+s.Key+`"}`, headers...).status, 403)
	}
	wantContains(t, "behind a proxy", s.signIn(t, s.Key, "Origin", "https://cubby.example").cookie, "__Host-")
	for path, policy := range map[string]string{"/console/sandboxes": "frame-ancestors 'none'", "/live/sb-any": "default-src 'none'", "/v1/me": "sandbox"} {
		got := session.send(http.MethodGet, path, "").header.Get("Content-Security-Policy")
		wantContains(t, path, got, policy)
		wantNone(t, path, got, "unsafe")
	}

	s.Stop(syscall.SIGTERM)
	origin := s.URL
	check(t, s.Start())
	wantEqual(t, "after a restart", session.send(http.MethodGet, "/v1/me", "", "Origin", origin).status, 200)
	wantNoneHas(t, s.recordsAndLog(t), session.proof)
}

func TestASessionsSocketsAreItsOwn(t *testing.T) {
	t.Parallel()
	for _, ending := range []string{"signing out", "revoking its key"} {
		c, key := shared.tenant(t, "socket")
		owner, _ := shared.tenant(t, "socket")
		b, session := create(t, owner, onBase), shared.signIn(t, key)
		dial := func(origin string) (*websocket.Conn, error) {
			socket, _, err := websocket.Dial(t.Context(), shared.URL+"/v1/sandboxes/"+b.ID+"/terminal?proof="+session.proof, //nolint:bodyclose // Dial has closed it
				&websocket.DialOptions{HTTPHeader: http.Header{"Cookie": {session.cookie}, "Origin": {origin}}})
			return socket, err
		}
		for _, origin := range []string{"https://evil.example", "null", ""} {
			if _, err := dial(origin); err == nil || !strings.Contains(err.Error(), "403") {
				t.Errorf("a terminal from %q: %v", origin, err)
			}
		}
		socket, err := dial(shared.URL)
		check(t, err)
		if ending == "signing out" {
			wantEqual(t, ending, session.send(http.MethodDelete, "/console/session", "").status, 204)
		} else {
			check(t, shared.Client.DeleteKey(t.Context(), must(c.Me(t.Context()))(t).ID))
		}
		ctx, cancel := withLongDeadline(t)
		for err == nil {
			_, _, err = socket.Read(ctx)
		}
		wantEqual(t, "the terminal outlasted "+ending, ctx.Err() != nil, false)
		cancel()
		wantEqual(t, "after "+ending, session.send(http.MethodGet, "/v1/me", "").status, 401)
	}
}
