package cli

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"cubby/client"
	"cubby/internal/cli/clierr"
	"cubby/internal/cli/fakeapi"
)

const (
	shopPath     = "/v1/profiles/shop"
	putShopRoute = "PUT " + shopPath
	setShop      = "profile set shop --reason r "
	setShopForm  = setShop + "--form https://s/in --user ann "
)

func newProfileSetHarness(t *testing.T) *cliHarness {
	h := newCLIHarness(t)
	t.Setenv(passwordVariable, "")
	t.Setenv(totpSeedVariable, "")
	h.On(putShopRoute, fakeapi.Reply(client.Profile{Name: "shop", Status: "new"}))
	h.On("GET "+shopPath, fakeapi.Refuse(404, client.CodeProfileNotFound, "none"))
	return h
}

func (h *cliHarness) line(wantCode int, line string) (stdout, stderr string) {
	h.t.Helper()
	return h.cubby(wantCode, strings.Fields(line)...)
}

func TestProfileSetSendsEverySetting(t *testing.T) {
	h := newProfileSetHarness(t)
	stdout, _ := h.line(0, "profile create shop --reason r")
	h.expect(stdout, "name:", "new")
	h.expectBody(putShopRoute, `{"reason":"r"}`)

	t.Setenv("CUBBY_PROXY_PASSWORD", "pw")
	h.line(0, setShop+`--template t --allow a --deny b --proxy http://u@p:1 --start-url https://s --check-url https://s/me
		--login-url https://s/in --selector #me --max-age 0 --refresh 1h --sealed --order-requests always --exclusive --keep-machine
		--timezone Europe/Berlin --locale de-DE --viewport 800x600 --logout-url https://s/out --logout-selector #out`)
	h.expectBody(putShopRoute, `{"reason":"r","template":"t","network":{"allow":["a"],"deny":["b"]},"start_url":"https://s","refresh_seconds":3600,`+
		`"check":{"url":"https://s/me","login_url":"https://s/in","selector":"#me","max_age_seconds":0},`+
		`"cookies":"sealed","order_requests":"always","exclusive":true,"keep_machine":true,`+
		`"timezone":"Europe/Berlin","locale":"de-DE","viewport":{"width":800,"height":600},`+
		`"proxy":{"server":"http://u@p:1","password":"pw"},"logout":{"url":"https://s/out","selector":"#out"}}`)
}

func TestProfileSetPatchesOnlyTheGivenSettings(t *testing.T) {
	const patchRoute = "PATCH " + shopPath
	h := newCLIHarness(t)
	t.Setenv(passwordVariable, "")
	t.Setenv(totpSeedVariable, "")
	for _, route := range []string{"GET " + shopPath, patchRoute, putShopRoute} {
		h.On(route, fakeapi.Reply(client.Profile{Name: "shop", LoginMethod: formMethod, User: "ann", ProfileSettings: client.ProfileSettings{Network: &client.Network{Open: true}}}))
	}
	for _, c := range []struct{ flags, stdin, want string }{
		{"--reason r --refresh 1h", "unread", `{"reason":"r","refresh_seconds":3600}`},
		{"--refresh 0 --sealed=false --exclusive=false", "", `{"refresh_seconds":0,"cookies":"guest","exclusive":false}`},
		{"--deny a --report-only", "", `{"network":{"deny":["a"],"report_only":true}}`},
		{"--allow-also a", "", `{"network":{"allow_also":["a"]}}`},
		{"--open", "", `{"network":{"open":true}}`},
		{"--open=false", "", `{"network":{"learnt":true}}`},
		{"--no-check=false --max-age 0", "", `{"check":{"none":false,"max_age_seconds":0}}`},
		{"--code-selector #c", "unread", `{"login":{"code_selector":"#c"}}`},
		{"--user bob", "", `{"login":{"user":"bob"}}`},
		{"--form https://s/in", "new\n", `{"login":{"url":"https://s/in","password":"new"}}`},
		{"--new-password", "new\n", `{"login":{"password":"new"}}`},
	} {
		h.stdin = c.stdin
		h.line(0, "profile set shop "+c.flags)
		h.expectBody(patchRoute, c.want)
	}
	h.stdin = ""
	h.expect(h.expectOutput(int(clierr.ExitFailure), "profile set shop", ""), "no flag names a change")
	h.expect(h.expectOutput(int(clierr.ExitFailure), "profile set shop --new-password", ""), "needs a password")
	if body, sent := h.Received(putShopRoute); sent {
		t.Errorf("it replaced the profile with %s", body)
	}
	h.line(0, "profile set shop --replace --reason r")
	h.expectBody(putShopRoute, `{"reason":"r","network":{"learnt":true},"login":{}}`)
}

func TestProfileSetPacksScripts(t *testing.T) {
	h := newProfileSetHarness(t)
	t.Setenv(passwordVariable, "for a form only")
	h.write("in.py", "\ufeffin\r\n")
	h.write("out.js", "out")
	h.write("a.txt", "A")
	h.line(0, setShop+"--script in.py --secret PW --env K=v --file a.txt:lib/ --login-timeout 2m --logout-script out.js")
	h.expectBody(putShopRoute, `{"reason":"r",`+
		`"login":{"cmd":"exec python3 -u /workspace/in.py","files":{"in.py":"in\n","lib/a.txt":"A"},"env":{"K":"v"},"secrets":["PW"],"timeout_seconds":120},`+
		`"logout":{"cmd":"exec node /workspace/out.js","files":{"lib/a.txt":"A","out.js":"out"},"env":{"K":"v"}}}`)
}

func TestAFormsCredentialsComeFromTheFirstSourceThatHasThem(t *testing.T) {
	h := newProfileSetHarness(t)
	sent := func(flags string) client.Login {
		h.line(0, setShopForm+flags)
		var req client.ProfileRequest
		body, _ := h.Received(putShopRoute)
		h.Must(json.Unmarshal([]byte(body), &req))
		return orZero(req.Login)
	}
	h.stdin = " typed \r\n"
	sent("--login-host sso --user-selector #u --password-selector #p --code-selector #c --submit-selector #s")
	h.expectBody(putShopRoute, `{"reason":"r","login":{"url":"https://s/in","user":"ann","password":" typed ","hosts":["sso"],`+
		`"user_selector":"#u","password_selector":"#p","code_selector":"#c","submit_selector":"#s"}}`)
	t.Setenv(passwordVariable, "exported")
	t.Setenv(totpSeedVariable, "SEED")
	if got := sent(""); got.Password != "exported" || got.TOTPSeed != "SEED" {
		t.Errorf("got %+v", got)
	}
	sent("--password-secret PW --totp-secret OTP")
	h.expectBody(putShopRoute, `{"reason":"r","login":{"url":"https://s/in","user":"ann","password_secret":"PW","totp_secret":"OTP"}}`)
}

func TestOnlyTheFirstLineOfAPasswordManagersOutputIsThePassword(t *testing.T) {
	h := newProfileSetHarness(t)
	for _, h.stdin = range []string{
		"p w",
		"p w\nlogin: ann\nurl: s\n",
		"\ufeffp w\r\nnotes\r\n",
		"\xff\xfep\x00 \x00w\x00\r\x00\n\x00n\x00",
	} {
		h.line(0, setShopForm+"--password-host id.example")
		h.expectBody(putShopRoute, `{"reason":"r","login":{"url":"https://s/in","user":"ann","password":"p w","password_host":"id.example"}}`)
	}
	h.stdin = "\nlogin: ann\n"
	h.expect(h.expectOutput(int(clierr.ExitFailure), setShopForm, ""), "first line")
}

func TestAProfileMayHaveNoPasswordAndNoCheck(t *testing.T) {
	h := newProfileSetHarness(t)
	t.Setenv(passwordVariable, "for another profile")
	h.line(0, setShopForm+"--no-password --no-check")
	h.expectBody(putShopRoute, `{"reason":"r","check":{"none":true},"login":{"url":"https://s/in","user":"ann","no_password":true}}`)
}

func TestProfileSetPrintsWhatWasSetAndTheNextCommand(t *testing.T) {
	for method, want := range map[string]string{
		"form":    "next: cubby run --profile shop SCRIPT",
		"cookies": "next: cubby profile login shop --interactive next: or cubby profile import shop FILE",
	} {
		h := newCLIHarness(t)
		h.On("GET "+shopPath, fakeapi.Refuse(404, client.CodeProfileNotFound, "none"))
		h.On(putShopRoute, fakeapi.Reply(client.Profile{Name: "shop", Status: "new", LoginMethod: method}))
		stdout, _ := h.line(0, setShop)
		want = "name: shop status: new method: " + method + " allow: the public internet " + want
		if got := strings.Join(strings.Fields(stdout), " "); got != want {
			t.Errorf("printed %q, want %q", got, want)
		}
		stdout, _ = h.line(0, setShop+"--json")
		h.expect(stdout, `"failed_logins": 0`)
	}
}

func TestProfileMistakesPromptForNothingAndSendNothing(t *testing.T) {
	h := newProfileSetHarness(t)
	h.write("a.py", "")
	h.write("blob", "\xff")
	h.Must(os.Mkdir("dir", 0o700))
	// Standard input is empty, so asking too early would give the error about a password.
	for line, want := range map[string]string{
		"profile set shop":                                       "--reason",
		"profile set Shop --reason r":                            "lower-case",
		setShopForm:                                              "needs a password",
		setShopForm + "hunter2":                                  "only the profile's name",
		setShopForm + "--password=hunter2":                       "unknown flag",
		setShopForm + "--password-secret hunter2!":               "a secret's name",
		setShopForm + "--script a.py":                            "contradict",
		setShopForm + "--password-secret PW --login-host a":      "contradict",
		setShopForm + "--logout-script a.py --logout-url u":      "contradict",
		setShopForm + "--allow a --offline":                      "contradict",
		setShopForm + "--no-password --password-secret PW":       "contradict",
		setShopForm + "--no-password --password-host a":          "contradict",
		setShopForm + "--no-check --selector a":                  "contradict",
		setShop + "--no-password":                                "--no-password needs --form",
		setShop + "--password-host a":                            "--password-host needs --form",
		setShopForm + "--secret PW":                              "--secret needs --script",
		setShopForm + "--env A=b":                                "--env needs --script or --logout-script",
		setShopForm + "--logout-selector a":                      "needs --logout-url",
		setShopForm + "--logout-script gone.py":                  "does not exist",
		setShopForm + "--order-requests always":                  "needs --sealed",
		setShopForm + "--sealed --order-requests often":          "auto, always or never",
		setShopForm + "--login-timeout 2h":                       "at most 1h",
		setShopForm + "--viewport 800":                           "1280x720",
		setShop + "--form u":                                     "--form needs --user",
		setShop + "--form=":                                      "it is empty",
		setShop + "--totp-secret OTP":                            "--totp-secret needs --form",
		setShop + "--login-timeout 1m":                           "needs --script or --form",
		setShop + "--script a.py --file blob":                    "not UTF-8 text",
		setShop + "--script a.py --file dir":                     "is a directory",
		setShop + "--script a.py --file a.py":                    "two files",
		setShop + "--script a.py --file a.py:../workspace2/b.py": "go under /workspace",
	} {
		stderr := h.expectOutput(int(clierr.ExitFailure), line, "")
		if h.expect(stderr, want, "\n"); strings.Contains(stderr, "hunter2") {
			t.Errorf("%s: %s", line, stderr)
		}
	}
	for _, h.stdin = range []string{"p\xe4ss", strings.Repeat("x", maxCredentialLength+1)} {
		h.expect(h.expectOutput(int(clierr.ExitFailure), setShopForm, ""), "UTF-8 text of at most")
	}
	if body, sent := h.Received(putShopRoute); sent {
		t.Errorf("it sent %s", body)
	}
}

func TestSecretSetChangesLoginOnlyIfAsked(t *testing.T) {
	const route = "PUT /v1/secrets/KEY"
	h := newCLIHarness(t)
	h.On(route, fakeapi.Reply(client.Secret{Login: true}))
	h.stdin = "v"
	for flag, want := range map[string]string{"": `{"value":"v"}`, "--login": `{"value":"v","login":true}`, "--login=false": `{"value":"v","login":false}`} {
		stdout, _ := h.line(0, "secret set KEY "+flag)
		h.expect(stdout, "login:", "yes")
		h.expectBody(route, want)
	}
}
