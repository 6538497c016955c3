package cli

import (
	"net/http"
	"strings"
	"testing"

	"cubby/client"
	"cubby/internal/cli/clierr"
	"cubby/internal/cli/fakeapi"
)

const createRoute = "POST /v1/sandboxes"

var shopFork = client.Sandbox{ID: fakeapi.SandboxID, Profile: "shop", Login: "renewed"}

func newProfileRunHarness(t *testing.T, network *client.Network, create http.HandlerFunc) *cliHarness {
	h := newCLIHarness(t)
	h.write("a.sh", "")
	h.withUnbakedProfile(network)
	h.On(createRoute, create)
	return h
}

func TestCreateFromAProfile(t *testing.T) {
	h := newProfileRunHarness(t, nil, fakeapi.Reply(shopFork))
	for _, flag := range []string{"--template t", "--from-snapshot s"} {
		h.expect(h.expectOutput(1, "sandbox create --profile shop "+flag, ""), "contradicts")
	}
	stderr := h.expectOutput(0, "sandbox create --profile shop --deny a --timezone Asia/Tokyo --locale ja-JP --viewport 800x600", "sb1\n")
	if h.expect(stderr, "baking", "login renewed"); strings.Contains(stderr, "replaces") {
		t.Errorf("a profile's policy cannot be replaced: %s", stderr)
	}
	h.expectBody(createRoute, `{"profile":"shop","network":{"deny":["a"]},"timezone":"Asia/Tokyo","locale":"ja-JP","viewport":{"width":800,"height":600}}`)
	h.On("GET "+fakeapi.Sandbox, fakeapi.Reply(shopFork))
	stdout, _ := h.line(0, "sandbox get sb1")
	h.expect(strings.Join(strings.Fields(stdout), " "), "profile: shop", "login: renewed")
}

func TestALoggedOutTaskIsNeverASuccess(t *testing.T) {
	for _, c := range []struct {
		exit   client.Exit
		code   int
		advice string
	}{
		{client.Exit{Login: "renewed"}, int(clierr.ExitLoggedOut), "good again"},
		{client.Exit{Login: "valid", ExitCode: 3}, 3, "good again"},
		{client.Exit{Login: "required"}, int(clierr.ExitLoggedOut), "could not be renewed"},
		{client.Exit{TimedOut: true, ExitCode: 124}, int(clierr.ExitTimeout), "not been checked"},
	} {
		h := newProfileRunHarness(t, nil, fakeapi.Reply(shopFork))
		c.exit.LoggedOut = true
		h.onExec(c.exit, func() { h.Put("out/a", "A") })
		_, stderr := h.line(c.code, "run a.sh --profile shop --quiet")
		h.expect(stderr, "login page", "cannot be trusted", c.advice)
		if _, checked := h.Received(checkLoginRoute); checked {
			t.Error("checked a login that was known to be lost")
		}
		h.expectTree("out", map[string]string{"a": "A"})
		h.line(c.code, "sandbox exec sb1 -- true")
	}
}

func TestRunSavesThePageAtWhichALoginFailed(t *testing.T) {
	h := newProfileRunHarness(t, nil, refuseLogin)
	h.expect(h.expectOutput(int(clierr.ExitOwnFailure), "run a.sh --profile shop", ""), "could not save", "wrong password", "cubby profile screenshot shop")
	h.On("GET "+shopPath+"/screenshot", replyWith("PNG"))
	for _, source := range []string{"--profile shop", "--from-snapshot s"} {
		stderr := h.expectOutput(int(clierr.ExitOwnFailure), "run a.sh --quiet --out results "+source, "")
		h.expect(stderr, "wrong password; the page at which it failed is saved as results/login-required.png\n")
	}
	h.expectTree("results", map[string]string{"login-required.png": "PNG"})
}

func TestTheEgressReportKnowsOfTheProfilesPolicy(t *testing.T) {
	for _, c := range []struct {
		network        client.Network
		want, unwanted string
	}{
		{client.Network{Allow: []string{"s"}}, "cubby profile set shop --allow-also b.example\n", "run it again"},
		{client.Network{Allow: []string{}, ReportOnly: true}, "--allow s.example", "--allow-also"},
		{client.Network{Open: true}, "blocked b.example", "profile"},
	} {
		h := newProfileRunHarness(t, &c.network, fakeapi.Reply(shopFork))
		h.onExec(client.Exit{}, func() {})
		h.On("GET "+fakeapi.Sandbox+"/egress", fakeapi.Reply([]client.Egress{{Host: "b.example", Reason: "not in the allow list"}}))
		h.On("GET "+fakeapi.Sandbox+"/egress/suggestion", fakeapi.Reply(client.Network{Allow: []string{"s.example"}}))
		_, stderr := h.line(0, "run a.sh --profile shop")
		if h.expect(stderr, c.want); strings.Contains(stderr, c.unwanted) {
			t.Errorf("%q in %s", c.unwanted, stderr)
		}
	}
}

func TestBlockedHostsAreReportedOnOneLine(t *testing.T) {
	h := newProfileRunHarness(t, &client.Network{Allow: []string{"s"}}, fakeapi.Reply(shopFork))
	h.onExec(client.Exit{}, func() {})
	h.On("GET "+fakeapi.Sandbox+"/egress", fakeapi.Reply([]client.Egress{
		{Host: "a", Reason: "not allowed"}, {Host: "b", Port: 81, Reason: "private"}, {Host: "s", Allowed: true},
		{Host: "c", Reason: "not allowed"}, {Host: "a", Port: 443, Reason: "not allowed"},
	}))
	_, stderr := h.line(0, "run a.sh --profile shop")
	h.expect(stderr, "cubby: blocked a, c: not allowed; b:81: private; the whole log: cubby sandbox egress sb1\n")
}

func TestAProfilesFirstUseSaysThatItLogsIn(t *testing.T) {
	for _, c := range []struct {
		status, method, flag string
		said                 bool
	}{
		{"new", "form", "", true},
		{"login_required", "script", "", true},
		{"new", "form", "--quiet", false},
		{"new", "cookies", "", false},
		{"ready", "form", "", false},
	} {
		h := newCLIHarness(t)
		h.On("GET "+shopPath, fakeapi.Reply(client.Profile{Status: c.status, LoginMethod: c.method}))
		_, stderr := h.line(0, "sandbox create --profile shop "+c.flag)
		if strings.HasPrefix(stderr, "cubby: logging in to profile shop, which takes some seconds\n") != c.said {
			t.Errorf("%+v: %s", c, stderr)
		}
	}
}

func TestCookiesAreReadFirstAndLoadedBeforeTheScript(t *testing.T) {
	h := newCLIHarness(t)
	h.write("a.sh", "")
	h.write("jar", "a=1")
	for flags, want := range map[string]string{"--cookies gone": "no such file", "--cookies -": "is empty", "--cookies-url u": "needs --cookies"} {
		h.expect(h.expectOutput(int(clierr.ExitOwnFailure), "run a.sh "+flags, ""), want)
		h.expect(h.expectOutput(int(clierr.ExitFailure), "sandbox create "+flags, ""), want)
	}
	if _, created := h.Received(createRoute); created {
		t.Error("made a sandbox")
	}
	expectImport := h.onQuery("PUT "+fakeapi.Sandbox+"/cookies", client.CookieImport{})
	h.onExec(client.Exit{}, func() { expectImport("url=u a=1") })
	h.line(0, "run a.sh --cookies jar --cookies-url u")
	h.expectOutput(0, "sandbox create --cookies jar", "sb1\n")
	expectImport("a=1")
}

func TestRefusedCookiesLeaveNoSandbox(t *testing.T) {
	for line, code := range map[string]int{"run a.sh --keep": int(clierr.ExitOwnFailure), "sandbox create": int(clierr.ExitFailure)} {
		h := newCLIHarness(t)
		h.write("a.sh", "")
		h.stdin = "nonsense"
		h.On("PUT "+fakeapi.Sandbox+"/cookies", fakeapi.Refuse(http.StatusBadRequest, client.CodeInvalidRequest, "no known format"))
		h.expect(h.expectOutput(code, line+" --cookies -", ""), "no known format")
		h.expectRequest(destroyRoute)
	}
}

func TestWakeCanSkipTheLogin(t *testing.T) {
	h := newCLIHarness(t)
	expectWake := h.onQuery("POST "+fakeapi.Sandbox+"/wake", shopFork)
	h.line(0, "sandbox wake sb1")
	expectWake("")
	h.line(0, "sandbox wake sb1 --skip-login")
	expectWake("skip_login=1")
}
