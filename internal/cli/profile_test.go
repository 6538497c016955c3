package cli

import (
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"cubby/client"
	"cubby/internal/cli/fakeapi"
)

// onQuery answers a route, and returns a check of the query and raw body that it got.
func (h *cliHarness) onQuery(route string, answer any) (expectLast func(want string)) {
	seen := make(chan string, 8)
	h.On(route, func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		h.Must(err)
		seen <- strings.TrimSpace(r.URL.RawQuery + " " + string(body))
		fakeapi.Reply(answer)(w, r)
	})
	return func(want string) {
		h.t.Helper()
		select {
		case got := <-seen:
			if got != want {
				h.t.Errorf("%s: got %q, want %q", route, got, want)
			}
		default:
			h.t.Errorf("no %s", route)
		}
	}
}

// withUnbakedProfile serves the profile shop, whose template logs "baking" whenever it is needed.
func (h *cliHarness) withUnbakedProfile(network *client.Network) {
	h.On("GET "+shopPath, fakeapi.Reply(client.Profile{ProfileSettings: client.ProfileSettings{Template: "tools", Network: network}}))
	h.On("GET /v1/templates/tools", fakeapi.Reply(client.Template{Status: "not_built"}))
	h.On("POST /v1/templates/tools/prepare", fakeapi.Reply(client.Build{ID: "b1", Status: "running"}))
	h.On("GET /v1/templates/builds/b1/logs", func(w http.ResponseWriter, _ *http.Request) {
		fakeapi.Emit(w, "log", client.BuildLine{Line: "baking"})
		fakeapi.Emit(w, "done", client.Build{Status: "done"})
	})
}

func refuseLogin(w http.ResponseWriter, r *http.Request) {
	w.WriteHeader(http.StatusConflict)
	fakeapi.Reply(client.ErrorBody{Code: client.CodeLoginRequired, Message: "wrong password", Screenshot: shopPath + "/screenshot"})(w, r)
}

func replyWith(content string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, content) } // a short answer fails its test
}

func TestProfileGetShowsGenerationsAndSanitisesPageText(t *testing.T) {
	h := newCLIHarness(t)
	profile := client.Profile{Name: "shop", Status: "ready", Failure: "bad\x1b[2J news", Generation: 2, Generations: []client.Generation{
		{Number: 1, Source: "import", Dead: true, SizeBytes: 2048}, {Number: 2, Source: "rebuild"},
	}}
	h.On("GET "+shopPath, fakeapi.Reply(profile))
	h.On("GET /v1/profiles", fakeapi.Reply([]client.Profile{profile}))
	stdout, _ := h.line(0, "profile get shop")
	h.expect(strings.Join(strings.Fields(stdout), " "), "failure: bad news", "1 no import yes 2.0 KiB", "2 yes rebuild no")
	if stdout, _ = h.line(0, "profile get shop --json"); !strings.HasSuffix(stdout, "}\n") {
		t.Errorf("more than JSON: %s", stdout)
	}
	stdout, _ = h.line(0, "profile list")
	h.expect(stdout, "STATUS", "shop", "ready")
}

func TestProfileGetShowsWhatWasLearntAndNoEmptyRows(t *testing.T) {
	h := newCLIHarness(t)
	h.On("GET "+shopPath, fakeapi.Reply(client.Profile{
		Name: "shop", Status: "login_required", Failure: "give check.selector", Cause: "no_check",
		Learnt: &client.Learnt{
			StartURL: "https://s/home", CheckURL: "https://s/me", Evidence: []string{"One.", "Two."}, LoginURL: "https://id/in",
			LoginHosts: []string{"id", "sso"}, PasswordHost: "id", HTTPBasic: true,
		},
		Passkeys:    []client.Passkey{{Site: "id"}},
		CodeRequest: &client.CodeRequest{URL: "https://id/code", Prompt: "See your mail", ExpiresAt: time.Now()},
	}))
	stdout, _ := h.line(0, "profile get shop")
	h.expect(strings.Join(strings.Fields(stdout), " "), "start page: https://s/home", "check page: https://s/me",
		"evidence: One. evidence: Two.", "login page: https://id/in", "login hosts: id, sso", "password host: id", "HTTP Basic: yes",
		"failure: give --selector", "cause: no_check", "passkeys: id", "See your mail", "cubby profile code shop")
	for _, empty := range []string{" -\n", " no\n", " 0\n"} {
		if strings.Contains(stdout, empty) {
			t.Errorf("an empty row in %s", stdout)
		}
	}
}

func TestInteractiveLoginIsRenewedOnlyIfItReplacesALogin(t *testing.T) {
	unchecked := client.ProfileSettings{Check: &client.Check{None: true}}
	for want, before := range map[string]client.Profile{
		"valid": {}, "renewed": {Generation: 1}, "unchecked": {Generation: 1, ProfileSettings: unchecked},
	} {
		h := newCLIHarness(t)
		h.On("GET "+shopPath, fakeapi.Reply(before))
		h.On("/v1/", func(w http.ResponseWriter, r *http.Request) {
			if strings.HasPrefix(r.URL.Path, "/v1/templates/") {
				fakeapi.Reply(client.Template{Status: "ready"})(w, r)
				return
			}
			fakeapi.Reply(client.InteractiveLogin{ID: "l1", Status: "done", LiveURL: "link"})(w, r)
		})
		h.expectOutput(0, "profile login shop --interactive", "link\n"+want+"\n")
	}
}

func TestLoginAndCheckShowTheBuildLogAndPrintTheOutcome(t *testing.T) {
	h := newCLIHarness(t)
	h.withUnbakedProfile(nil)
	expectLogin := h.onQuery("POST "+shopPath+"/login", client.ProfileOutcome{Login: "renewed"})
	h.On("POST "+shopPath+"/check", refuseLogin)
	h.expect(h.expectOutput(0, "profile login shop", "renewed\n"), "baking")
	expectLogin("")
	h.line(0, "profile login shop --force")
	expectLogin("force=1")
	h.expect(h.expectOutput(1, "profile check shop", ""), "baking", "wrong password", "cubby profile screenshot shop")
}

func TestProfileResetAndRollback(t *testing.T) {
	h := newCLIHarness(t)
	for _, action := range []string{"/reset", "/rollback"} {
		h.On("POST "+shopPath+action, fakeapi.Reply(client.Profile{Generation: 3}))
	}
	h.expectOutput(0, "profile reset shop", "")
	h.expectRequest("POST " + shopPath + "/reset")
	h.expectOutput(0, "profile rollback shop --generation 3", "3\n")
	h.expectBody("POST "+shopPath+"/rollback", `{"generation":3}`)
}

func TestAFailedLogoutIsAWarningAndAFailure(t *testing.T) {
	h := newCLIHarness(t)
	for _, route := range []string{"POST /v1/profiles/{name}/revoke", "DELETE /v1/profiles/{name}"} {
		h.On(route, func(w http.ResponseWriter, r *http.Request) {
			fakeapi.Reply(client.ProfileOutcome{LogoutError: map[string]string{"shop": "the site is down"}[r.PathValue("name")]})(w, r)
		})
	}
	h.expectOutput(0, "profile revoke bank", "")
	h.expect(h.expectOutput(1, "profile revoke shop", ""), "warning: the profile was revoked", "the site is down")
	h.expect(h.expectOutput(1, "profile delete shop bank", ""), "shop: warning: the profile was deleted", "\n")
	h.expectRequest("DELETE /v1/profiles/bank")
}

func TestCookiesGoInAndOut(t *testing.T) {
	h := newCLIHarness(t)
	h.withUnbakedProfile(nil)
	h.write("jar", "a=1")
	h.stdin = "b=2"
	outcome := client.CookieImport{Format: "header", Loaded: 1, Skipped: []client.SkippedCookie{{Name: "old", Domain: "s\a", Reason: "expired"}}}
	for _, c := range []struct{ path, load, save string }{
		{shopPath, "profile import shop ", "profile export shop"},
		{fakeapi.Sandbox, "sandbox cookies sb1 ", "sandbox cookies sb1"},
	} {
		expectImport := h.onQuery("PUT "+c.path+"/cookies", outcome)
		h.expect(h.expectOutput(1, c.load+"gone", ""), "no such file", "\n")
		h.expect(h.expectOutput(0, c.load+"jar --url https://s", ""), `skipped the cookie "old" of s: expired`, "header: cookies 1")
		expectImport("url=https%3A%2F%2Fs a=1")
		h.line(0, c.load+"-")
		expectImport("b=2")
		h.On("GET "+c.path+"/cookies", replyWith("{\"cookies\":\"\u009b\"}"))
		h.expectOutput(0, c.save, "{\n  \"cookies\": \"\\u009b\"\n}\n")
	}
	h.expect(h.expectOutput(1, "sandbox cookies sb1 --url https://s", ""), "name the FILE")
}

func TestProfileScreenshotIsSavedPrivately(t *testing.T) {
	h := newCLIHarness(t)
	h.On("GET "+shopPath+"/screenshot", replyWith("\x89PNG"))
	h.On("GET /v1/profiles/bank/screenshot", fakeapi.Refuse(http.StatusNotFound, client.CodeNotFound, "there is none"))
	h.expect(h.expectOutput(1, "profile screenshot bank", ""), "there is none")
	h.expect(h.expectOutput(0, "profile screenshot shop", ""), "shop-login-required.png")
	h.expectOutput(0, "profile screenshot shop -o a.png", "")
	h.expectOutput(0, "profile screenshot shop -o -", "\x89PNG")
	h.expectTree(".", map[string]string{"shop-login-required.png": "\x89PNG", "a.png": "\x89PNG"})
	if info, err := os.Stat("a.png"); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("got %v, %v", info, err)
	}
}
