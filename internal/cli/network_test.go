package cli

import (
	"strings"
	"testing"

	"cubby/client"
	"cubby/internal/cli/fakeapi"
)

func TestNetworkFlagsNeverWidenByAccident(t *testing.T) {
	const route = "PUT " + fakeapi.Sandbox + "/network"
	h := newCLIHarness(t)
	h.On(route, fakeapi.Reply(client.Network{}))
	for _, flags := range []string{"--open --offline", "--offline --allow-also a", "--open --allow a", "--offline --report-only"} {
		h.expectOutput(1, "sandbox network sb1 "+flags, "")
	}
	if body, sent := h.Received(route); sent {
		t.Errorf("it sent %s", body)
	}
	for flags, want := range map[string]string{
		"--open": `{"open":true}`, "--open --deny a": `{"open":true,"deny":["a"]}`, "--offline": `{"allow":[]}`,
		"--report-only": `{"report_only":true}`, "--deny a": `{"deny":["a"]}`, "--allow-also a": `{"allow_also":["a"]}`,
		"--allow a,b --max-kb-per-second 5": `{"allow":["a","b"],"max_kb_per_second":5}`,
	} {
		h.cubby(0, strings.Fields("sandbox network sb1 "+flags)...)
		h.expectBody(route, want)
	}
}

func TestASuggestionLeavesOutWhatWasBlockedAndSaysSo(t *testing.T) {
	h := newCLIHarness(t)
	blocked := client.Egress{Host: "b.example", Port: 8443, Reason: "not in the allow list"}
	h.On("GET "+fakeapi.Sandbox+"/egress", fakeapi.Reply([]client.Egress{blocked, blocked}))
	h.On("GET "+fakeapi.Sandbox+"/egress/suggestion", fakeapi.Reply(client.Network{Allow: []string{"a.example"}, Deny: []string{"*.c.example"}}))
	stdout, stderr := h.cubby(0, "sandbox", "egress", "sb1", "--suggest")
	h.expect(stdout, `"a.example"`)
	h.expect(stderr, "left out, as blocked: b.example:8443", "--report-only", "--allow a.example --deny '*.c.example'")
}

func TestASecretsValueIsNeverAnArgument(t *testing.T) {
	const route = "PUT /v1/secrets/KEY"
	h := newCLIHarness(t)
	h.On(route, fakeapi.Reply(client.Secret{}))
	for _, line := range []string{"KEY hunter2", "KEY=hunter2", "sk-hunter2", "KEY --from-env"} {
		if stderr := h.expectOutput(1, "secret set --host a "+line, ""); strings.Contains(stderr, "hunter2") {
			t.Errorf("%s: %s", line, stderr)
		}
	}
	for _, h.stdin = range []string{"v\u00e4l", "\ufeffv\u00e4l", "\xff\xfev\x00\xe4\x00l\x00"} {
		h.cubby(0, "secret", "set", "KEY", "--host", "a")
		h.expectBody(route, `{"value":"väl","hosts":["a"]}`)
	}
	h.stdin = "v\xe4l"
	h.expect(h.expectOutput(1, "secret set KEY", ""), "UTF-8")
	t.Setenv("KEY", "mine")
	h.cubby(0, "secret", "set", "KEY", "--from-env", "--any-header")
	h.expectBody(route, `{"value":"mine","any_header":true}`)
	h.cubby(0, "secret", "set", "KEY", "--from-env", "--default-headers")
	h.expectBody(route, `{"value":"mine","headers":[]}`)
	h.expect(h.expectOutput(1, "secret set KEY --from-env --header=", ""), "--header is empty")
}

func FuzzParsePortPair(f *testing.F) {
	for text, want := range map[string][2]int{"80": {80, 80}, "0:80": {0, 80}, "3000:80": {3000, 80}, "0": {}, "80:": {}, "65536": {}, "1:2:3": {}} {
		if local, remote, err := parsePortPair(text); [2]int{local, remote} != want || (err == nil) != (remote != 0) {
			f.Errorf("%q gave %d, %d, %v", text, local, remote, err)
		}
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if local, remote, err := parsePortPair(text); err == nil && (local < 0 || local > 65535 || remote < 1 || remote > 65535) {
			t.Errorf("%q gave %d, %d", text, local, remote)
		}
	})
}
