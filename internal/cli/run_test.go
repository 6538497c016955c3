package cli

import (
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"cubby/client"
	"cubby/internal/cli/clierr"
	"cubby/internal/cli/fakeapi"
)

// TestMain lets the test binary stand in for cubby, to be sent real signals.
func TestMain(m *testing.M) {
	if os.Getenv("CUBBY_TEST_AS_CLI") != "" {
		os.Exit(Main(os.Args[1:]))
	}
	os.Exit(m.Run())
}

const destroyRoute = "DELETE " + fakeapi.Sandbox

func TestRunDoesTheWholeLoop(t *testing.T) {
	h := newCLIHarness(t)
	t.Setenv("SHOP_TOKEN", "secret")
	h.write("my task.py", "\ufeffprint(1)\r\n")
	h.write("data.csv", "1")
	h.On("GET /v1/templates/browser", fakeapi.Reply(client.Template{Status: "not_built"}))
	h.On("POST /v1/templates/browser/prepare", fakeapi.Reply(client.Build{ID: "b1", Status: "running"}))
	h.On("GET /v1/templates/builds/b1/logs", func(w http.ResponseWriter, _ *http.Request) {
		fakeapi.Emit(w, "log", client.BuildLine{Line: "baking\a"})
		fakeapi.Emit(w, "done", client.Build{Status: "done"})
	})
	h.On("GET "+fakeapi.Sandbox+"/egress", fakeapi.Reply([]client.Egress{
		{Host: "ads.example", Reason: "not allowed"}, {Host: "ads.example", Port: 443, Reason: "not allowed"},
		{Host: "shop.example", Port: 443, Allowed: true},
	}))
	h.onExec(client.Exit{ExitCode: 3}, func() {
		h.expectTree(h.Path("/workspace"), map[string]string{"my task.py": "print(1)\n", "in/data.csv": "1"})
		h.Put("out/a.json", "A")
		h.Put("shot.png", "P")
	})
	stdout, stderr := h.cubby(3, "run", "my task.py", "--allow", "shop.example", "--env", "SHOP_TOKEN",
		"--file", "data.csv:in/", "--timeout", "2h", "--", "--page", "a b")
	if stdout != "\xff\x1b[0m" {
		t.Errorf("stdout %q", stdout)
	}
	h.expect(stderr, "baking\n", "not a security boundary", "blocked", "ads.example: not allowed", "a.json, shot.png")
	h.expectTree("out", map[string]string{"a.json": "A", "shot.png": "P"})
	h.expectRequest("POST /v1/sandboxes",
		`"ttl_seconds":60,"max_lifetime_seconds":10800`, `"allow":["shop.example"]`, `"SHOP_TOKEN":"secret"`)
	h.expectRequest(execStreamRoute, `python3 -u '/workspace/my task.py' --page 'a b'`, `"timeout_seconds":7200`)
	h.expectRequest(destroyRoute)
}

func TestRunFromASnapshotNeedsNoTemplateAndKeepsItsPolicy(t *testing.T) {
	h := newCLIHarness(t)
	h.write("a.sh", "")
	h.On("/v1/templates/", func(_ http.ResponseWriter, r *http.Request) { t.Errorf("asked for %s", r.URL) })
	h.On("POST /v1/sandboxes", fakeapi.Reply(client.Sandbox{ID: fakeapi.SandboxID, Volumes: []client.VolumeMount{{Name: "me"}}}))
	h.onExec(client.Exit{}, func() {})
	_, stderr := h.cubby(0, "run", "a.sh", "--from-snapshot", "cart", "--browser-volume", "me")
	h.expect(stderr, "stopping the sandbox sb1 cleanly")
	h.expectRequest("POST /v1/sandboxes", `{"from_snapshot":"cart",`, `"volumes":[{"name":"me","mount_path":"/home/browser"}]`)
	if body, _ := h.Received("POST /v1/sandboxes"); strings.Contains(body, "network") {
		t.Errorf("replaced the snapshot's policy: %s", body)
	}
	h.expectRequest(destroyRoute)
	h.cubby(0, "run", "a.sh", "--from-snapshot", "cart", "--offline")
	h.expectRequest("POST /v1/sandboxes", `"network":{"allow":[]}`)
}

func TestRunCopiesResultsAfterATimeout(t *testing.T) {
	h := newCLIHarness(t)
	h.write("a.sh", "")
	h.onExec(client.Exit{ExitCode: 124, TimedOut: true}, func() { h.Put("out/part", "1") })
	_, stderr := h.cubby(int(clierr.ExitTimeout), "run", "a.sh", "--quiet", "--keep")
	h.expect(stderr, "timed out", "kept the sandbox sb1")
	h.expectTree("out", map[string]string{"part": "1"})
	if _, destroyed := h.Received(destroyRoute); destroyed {
		t.Error("destroyed a sandbox that was to be kept")
	}
}

func TestRunFailsIfAResultIsLost(t *testing.T) {
	h := newCLIHarness(t)
	h.write("a.sh", "")
	h.onExec(client.Exit{}, func() {
		h.Put("out/big", strings.Repeat("x", 1<<20+1))
		h.Put("out/small", "1")
	})
	_, stderr := h.cubby(int(clierr.ExitOwnFailure), "run", "a.sh", "--max-copy-mb", "1")
	h.expect(stderr, "--max-copy-mb")
	h.expectTree("out", map[string]string{"small": "1"})
}

func TestRunDestroysASandboxWhoseIDNeverArrived(t *testing.T) {
	h := newCLIHarness(t)
	h.write("a.sh", "")
	h.onCreates(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		fakeapi.Refuse(http.StatusConflict, client.CodeOutcomeUnknown, "the server stopped"))
	h.On("GET /v1/sandboxes", func(w http.ResponseWriter, r *http.Request) {
		own := client.Sandbox{ID: fakeapi.SandboxID}
		body, _ := h.Received("POST /v1/sandboxes")
		h.Must(json.Unmarshal([]byte(body), &own))
		fakeapi.Reply([]client.Sandbox{{ID: "other"}, own})(w, r)
	})
	h.cubby(int(clierr.ExitOwnFailure), "run", "a.sh")
	h.expectRequest(destroyRoute)
	if _, destroyed := h.Received("DELETE /v1/sandboxes/other"); destroyed {
		t.Error("destroyed another task's sandbox")
	}
}

func TestInterruptedRunLeavesNoSandbox(t *testing.T) {
	for _, c := range []struct {
		during string
		signal syscall.Signal
	}{
		{"POST /v1/sandboxes", syscall.SIGINT},
		{"PUT " + fakeapi.Sandbox + "/fs", syscall.SIGINT},
		{execStreamRoute, syscall.SIGTERM}, // with standard output full
		{execStreamRoute, syscall.SIGPIPE}, // with standard output closed
	} {
		h := newCLIHarness(t)
		h.write("a.sh", "")
		reached := make(chan struct{})
		h.On(c.during, func(w http.ResponseWriter, r *http.Request) {
			close(reached)
			if c.during == execStreamRoute {
				fakeapi.Emit(w, "stdout", fakeapi.Chunk(strings.Repeat("x", 256<<10)))
			}
			time.Sleep(300 * time.Millisecond)
			fakeapi.Reply(client.Sandbox{ID: fakeapi.SandboxID})(w, r)
		})
		self, err := os.Executable()
		h.Must(err)
		cubby := exec.CommandContext(t.Context(), self, "run", "a.sh")
		cubby.Env = append(os.Environ(), "CUBBY_TEST_AS_CLI=1")
		stdout, err := cubby.StdoutPipe()
		h.Must(err)
		h.Must(cubby.Start())
		<-reached
		if time.Sleep(50 * time.Millisecond); c.signal == syscall.SIGPIPE {
			h.Must(stdout.Close())
		} else {
			h.Must(cubby.Process.Signal(c.signal))
		}
		if err := cubby.Wait(); cubby.ProcessState.ExitCode() != exitSignalBase+int(c.signal) {
			t.Errorf("%v during %s: %v", c.signal, c.during, err)
		}
		h.expectRequest(destroyRoute)
	}
}
