package cli

import (
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"cubby/client"
	"cubby/internal/cli/clierr"
	"cubby/internal/cli/fakeapi"
)

const checkLoginRoute = "POST " + fakeapi.Sandbox + "/check-login"

var (
	foundLoggedOut = fakeapi.Reply(client.LoginCheck{LoggedOut: true, Login: "renewed"})
	siteIsDown     = fakeapi.Refuse(http.StatusBadGateway, client.CodeSiteUnavailable, "the site is down")
)

func newLoginCheckHarness(t *testing.T, exit client.Exit, check http.HandlerFunc) *cliHarness {
	h := newProfileRunHarness(t, nil, fakeapi.Reply(shopFork))
	h.onExec(exit, func() { h.Put("out/a", "A") })
	h.On(checkLoginRoute, check)
	return h
}

func TestATaskExitsWithZeroOnlyIfItsLoginPassesTheCheck(t *testing.T) {
	for name, c := range map[string]struct {
		check            http.HandlerFunc
		scriptCode, want int
		said             string
	}{
		"valid":            {fakeapi.Reply(client.LoginCheck{Login: "valid"}), 0, 0, ""},
		"no check":         {fakeapi.Reply(client.LoginCheck{Login: "unchecked"}), 0, 0, ""},
		"logged out":       {foundLoggedOut, 0, int(clierr.ExitLoggedOut), "had lost its login"},
		"still logged out": {fakeapi.Reply(client.LoginCheck{Login: "required"}), 0, int(clierr.ExitLoggedOut), "could not be renewed"},
		"script failed":    {foundLoggedOut, 3, 3, "had lost its login"},
		"site down":        {siteIsDown, 0, int(clierr.ExitLoggedOut), "could not be checked after the task, so its results cannot be trusted: the site is down"},
	} {
		t.Run(name, func(t *testing.T) {
			h := newLoginCheckHarness(t, client.Exit{ExitCode: c.scriptCode}, c.check)
			_, stderr := h.line(c.want, "run a.sh --from-snapshot s --quiet")
			if !strings.Contains(stderr, c.said) || (stderr == "") != (c.said == "") || strings.Contains(stderr, "login page") {
				t.Errorf("said %q, want %q", stderr, c.said)
			}
			h.expectTree("out", map[string]string{"a": "A"})
			h.expectRequest(destroyRoute)
		})
	}
}

func TestResultsAreCopiedWhileTheLoginIsChecked(t *testing.T) {
	var h *cliHarness
	h = newLoginCheckHarness(t, client.Exit{}, func(w http.ResponseWriter, r *http.Request) {
		h.await("the result", func() bool {
			_, err := os.Stat("out/a")
			return err == nil
		})
		if _, destroyed := h.Received(destroyRoute); destroyed {
			t.Error("destroyed the sandbox before its check had ended")
		}
		foundLoggedOut(w, r)
	})
	h.line(int(clierr.ExitLoggedOut), "run a.sh --profile shop")
}

// await polls until done, and fails the test if that takes long.
func (h *cliHarness) await(what string, done func() bool) {
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			h.t.Errorf("waited in vain for %s", what)
			return
		}
	}
}

func TestASandboxWithNoProfileIsNotChecked(t *testing.T) {
	h := newBatchHarness(t, succeed)
	h.On(checkLoginRoute, siteIsDown)
	h.line(0, "run a.sh")
}

func TestATaskMayLogOutOnPurpose(t *testing.T) {
	for _, command := range []string{"run", "batch"} {
		line := command + " a.sh --profile shop --logs-out"
		for _, check := range []http.HandlerFunc{foundLoggedOut, siteIsDown} {
			h := newLoginCheckHarness(t, client.Exit{}, check)
			h.line(0, line)
			h.expectRequest(checkLoginRoute)
		}
		newLoginCheckHarness(t, client.Exit{LoggedOut: true}, siteIsDown).line(0, line)
	}
}

func TestABatchFailsATaskWhoseLoginDoesNotPassTheCheck(t *testing.T) {
	h := newLoginCheckHarness(t, client.Exit{}, foundLoggedOut)
	h.line(int(clierr.ExitFailure), "batch a.sh --profile shop")
	if record := h.expectStatuses("failed").Tasks[0]; !record.LoggedOut || !strings.HasPrefix(record.Error, "logged out") {
		t.Errorf("got %+v", record)
	}
	h = newLoginCheckHarness(t, client.Exit{}, siteIsDown)
	h.line(int(clierr.ExitFailure), "batch a.sh --profile shop")
	record := h.expectStatuses("failed").Tasks[0]
	h.expect(record.Error, "could not be checked", "the site is down")
	if record.LoggedOut || record.ErrorCode != client.CodeSiteUnavailable {
		t.Errorf("got %+v", record)
	}
}

func TestCheckLoginOfASandbox(t *testing.T) {
	const line = "sandbox check-login sb1"
	newCLIHarness(t).expectOutput(0, line, "valid\n")
	h := newLoginCheckHarness(t, client.Exit{}, foundLoggedOut)
	h.expect(h.expectOutput(int(clierr.ExitLoggedOut), line, "renewed\n"), "had lost its login")
	h.expectOutput(int(clierr.ExitLoggedOut), line+" --json", "{\n  \"logged_out\": true,\n  \"login\": \"renewed\"\n}\n")
	h = newLoginCheckHarness(t, client.Exit{}, siteIsDown)
	h.expect(h.expectOutput(int(clierr.ExitFailure), line, ""), "could not be checked: the site is down")
	h = newLoginCheckHarness(t, client.Exit{}, fakeapi.Reply(client.LoginCheck{}))
	h.expect(h.expectOutput(0, line, ""), "no profile")
}
