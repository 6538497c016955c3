package cli

import (
	"strings"
	"testing"

	"cubby/client"
	"cubby/internal/cli/fakeapi"
)

const writesRoute = "GET " + fakeapi.Sandbox + "/writes"

var someWrites = []client.Write{
	{Number: 1, Method: "POST", URL: "https://s/cart", Allowed: true, Reason: "a rule allows it", Status: 200},
	{Number: 2, Method: "POST", URL: "https://s/buy", Reason: "it is read-only", Remedy: "run: the remedy"},
	{Number: 3, Method: "POST", URL: "https://s/check", Reason: "not now", DuringCheck: true},
}

func TestWriteFlagsReachEveryNewSandbox(t *testing.T) {
	flags := []string{"--ask", "--allow-write", "POST /a ids=1,2 max:3", "--deny-write", "GET /out", "--ask-timeout", "2m"}
	const want = `"writes":{"default":"ask","allow":[{"method":"POST","url":"/a","fields":{"ids":"1,2"},"max":3}],` +
		`"deny":[{"method":"GET","url":"/out"}],"ask_seconds":120}`
	for line, route := range map[string]string{
		"run a.sh":         createRoute,
		"batch a.sh":       createRoute,
		"sandbox create":   createRoute,
		"sandbox fork sb1": "POST " + fakeapi.Sandbox + "/fork",
	} {
		h := newCLIHarness(t)
		h.write("a.sh", "")
		h.onExec(client.Exit{}, func() {})
		h.On("POST "+fakeapi.Sandbox+"/fork", fakeapi.Reply(nil))
		h.cubby(0, append(strings.Fields(line), flags...)...)
		h.expectRequest(route, want)
	}
}

func TestMistakesInWriteFlagsSendNothing(t *testing.T) {
	h := newCLIHarness(t)
	h.write("a.sh", "")
	h.write("w.yaml", "default: deny")
	h.write("zero.json", `{"allow": [{"url": "/a",`+"\n"+`"max": 0}]}`)
	for line, want := range map[string]string{
		"run a.sh --read-only --ask":                 "contradict",
		"run a.sh --learn-writes --read-only":        "contradicts",
		"run a.sh --deny-write=":                     "it is empty",
		"run a.sh --allow-write /cart qty=1":         "in quotes",
		"run a.sh --ask-timeout 0":                   "1s to 1h",
		"run a.sh --ask-timeout 2h":                  "1s to 1h",
		"run a.sh --writes=":                         "name a file",
		"run a.sh --writes w.yaml --writes w.yaml":   "one file",
		"run a.sh --writes w.yaml --ask":             "one file",
		"run a.sh --writes zero.json":                "zero.json:2: max",
		"profile set shop --no-write-rules --ask":    "contradicts",
		"profile set shop --read-only=false":         "cannot be turned off",
		"key create --role agent":                    "needs --profile",
		"key create --role=":                         "it is empty",
		"key create --profile shop":                  "needs --role",
		"key create --role approver --admin":         "contradict",
		"approval approve a1 --rule /a --rule /also": "only one rule",
	} {
		code := 1
		if strings.HasPrefix(line, "run") {
			code = 125
		}
		h.expect(h.expectOutput(code, line, ""), want)
	}
	if _, created := h.Received(createRoute); created {
		t.Error("a sandbox was created")
	}
}

func TestProfileSetAddsReplacesAndRemovesRules(t *testing.T) {
	h := newCLIHarness(t)
	stored := client.Profile{Name: "shop"}
	stored.Writes = &client.Writes{
		Default: "deny", Allow: []client.WriteRule{{URL: "/a"}}, Deny: []client.WriteRule{{URL: "/d"}}, AskSeconds: 9,
	}
	h.On(shopPath, fakeapi.Reply(stored))
	h.write("allow.yaml", "allow: [/b]")
	h.write("deny.yaml", "deny: [/b]")
	for flags, want := range map[string]string{
		"--allow-write /b --allow-write /a": `{"allow":[{"url":"/a"},{"url":"/b"}]}`,
		"--ask":                             `{"default":"ask"}`,
		"--no-write-rules":                  `{"none":true}`,
		"--writes allow.yaml":               `{"default":"deny","allow":[{"url":"/b"}],"ask":[],"deny":[],"ask_seconds":300}`,
	} {
		stdout, stderr := h.cubby(0, strings.Fields("profile set shop "+flags)...)
		h.expectRequest("PATCH "+shopPath, `"writes":`+want)
		h.expect(stdout, "deny by default", "allow /a", "deny /d")
		h.expect(stderr, "is not sealed")
	}
	h.cubby(0, strings.Fields("profile set shop --replace --reason r --ask")...)
	h.expectRequest("PUT "+shopPath, `{"default":"ask","allow":[{"url":"/a"}],"deny":[{"url":"/d"}],"ask_seconds":9}`)
	h.expect(h.expectOutput(1, "profile set shop --writes deny.yaml", ""), "has no default")
}

func TestAnAgentsKeyWarnsOnlyOfUnsealedProfiles(t *testing.T) {
	h := newCLIHarness(t)
	key := client.Key{Role: client.AgentRole, Profiles: []string{"shop", "safe"}, Secret: "k"}
	safe := client.Profile{Name: "safe"}
	safe.Cookies = sealedCookies
	h.On("POST /v1/keys", fakeapi.Reply(key))
	h.On("GET /v1/keys", fakeapi.Reply([]client.Key{key}))
	h.On("GET /v1/me", fakeapi.Reply(client.Key{}))
	h.On("GET "+shopPath, fakeapi.Reply(client.Profile{Name: "shop"}))
	h.On("GET /v1/profiles/safe", fakeapi.Reply(safe))
	h.expect(h.expectOutput(0, "key create --role agent --profile shop --profile safe", "k\n"), "warning", "shop is not sealed")
	h.expectBody("POST /v1/keys", `{"role":"agent","profiles":["shop","safe"]}`)
	listed, _ := h.cubby(0, "key", "list")
	h.expect(listed, "agent", "shop,safe")
}

func TestRunAndBatchReportWritesAndLearntRules(t *testing.T) {
	h := newCLIHarness(t)
	h.write("a.sh", "")
	h.onExec(client.Exit{}, func() {})
	h.On(createRoute, fakeapi.Reply(shopFork))
	h.On("GET "+shopPath, fakeapi.Reply(client.Profile{Name: "shop"}))
	h.On(writesRoute, fakeapi.Reply(someWrites))
	h.On(writesRoute+"/suggestion", fakeapi.Reply(client.Writes{Allow: []client.WriteRule{{Method: "POST", URL: "/it's"}}}))
	const learnt = `cubby profile set shop --read-only --allow-write 'POST /it'\''s'` + "\n"

	_, stderr := h.cubby(0, strings.Fields("run a.sh --profile shop --learn-writes")...)
	h.expect(stderr, "1 sent, 1 refused", "sent POST https://s/cart", "refused POST", "run: the remedy", learnt)

	summary, stderr := h.cubby(0, strings.Fields("batch a.sh --count 2 --profile shop --learn-writes --json -o b")...)
	h.expect(stderr, "2 sent, 2 refused", "refused POST https://s/buy (2 times)", learnt)
	h.expect(fakeapi.Tree(t, "b")["0002/writes.json"], "https://s/buy")
	if strings.Count(summary, `"refused": 1`) != 2 {
		t.Errorf("the summary lacks the tasks' counts: %s", summary)
	}
}

func TestRunWithNoRulesSaysNothingOfWrites(t *testing.T) {
	h := newCLIHarness(t)
	h.write("a.sh", "")
	h.onExec(client.Exit{}, func() {})
	if _, stderr := h.cubby(0, "run", "a.sh"); strings.Contains(stderr, "write") {
		t.Error(stderr)
	}
}

func TestTheRecordAndTheTimelineShowWrites(t *testing.T) {
	h := newCLIHarness(t)
	h.On(writesRoute, fakeapi.Reply(someWrites))
	stdout, stderr := h.cubby(0, "sandbox", "writes", "sb1")
	h.expect(stdout, "https://s/cart", "200", "it is read-only", "during the check")
	h.expect(stderr, "run: the remedy")

	moment := client.Moment{Type: "refused_write", Text: "POST: it is read-only", URL: "https://s/buy"}
	h.On("GET /v1/recordings/r1/timeline", fakeapi.Reply([]client.Moment{moment}))
	stdout, _ = h.cubby(0, "recording", "timeline", "r1")
	h.expect(stdout, moment.Type, moment.Text, moment.URL)
}
