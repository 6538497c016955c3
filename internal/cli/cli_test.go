package cli

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/coder/websocket"

	"cubby/client"
	"cubby/internal/cli/clierr"
	"cubby/internal/cli/fakeapi"
	"cubby/internal/cli/stdio"
)

// lockedBuffer is a standard stream, to which a command may write from several goroutines.
type lockedBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// cliHarness runs commands against a fake server, in an empty working folder.
type cliHarness struct {
	*fakeapi.Server
	t     *testing.T
	stdin string
}

func newCLIHarness(t *testing.T) *cliHarness {
	h := &cliHarness{Server: fakeapi.New(t), t: t}
	t.Setenv("CUBBY_API", h.URL)
	t.Setenv("CUBBY_API_KEY", "test-key")
	t.Setenv("CUBBY_API_CA", "")
	t.Setenv("CUBBY_DATA_DIR", t.TempDir())
	t.Chdir(t.TempDir())
	return h
}

func (h *cliHarness) cubby(wantCode int, args ...string) (stdout, stderr string) {
	h.t.Helper()
	var out, errs lockedBuffer
	cubby := &app{Streams: &stdio.Streams{Stdin: strings.NewReader(h.stdin), Stdout: &out, Stderr: &errs}}
	if code := cubby.execute(h.t.Context(), args); code != wantCode {
		h.t.Errorf("%q: exit code %d, want %d; stderr: %s", args, code, wantCode, &errs)
	}
	return out.String(), errs.String()
}

func (h *cliHarness) write(name, content string) { h.Must(os.WriteFile(name, []byte(content), 0o600)) }

func (h *cliHarness) expect(text string, parts ...string) {
	h.t.Helper()
	for _, part := range parts {
		if strings.Count(text, part) != 1 {
			h.t.Errorf("want %q once in %q", part, text)
		}
	}
}

func (h *cliHarness) expectRequest(request string, parts ...string) {
	h.t.Helper()
	body, ok := h.Received(request)
	if !ok {
		h.t.Errorf("no %s", request)
	}
	h.expect(body, parts...)
}

func (h *cliHarness) expectBody(request, want string) {
	h.t.Helper()
	if body, ok := h.Received(request); !ok || body != want {
		h.t.Errorf("%s: received %v, with %s; want %s", request, ok, body, want)
	}
}

func (h *cliHarness) expectOutput(wantCode int, line, want string) (stderr string) {
	h.t.Helper()
	stdout, stderr := h.cubby(wantCode, strings.Fields(line)...)
	if stdout != want {
		h.t.Errorf("%s: printed %q, want %q", line, stdout, want)
	}
	return stderr
}

func (h *cliHarness) expectTree(dir string, want map[string]string) {
	h.t.Helper()
	if got := fakeapi.Tree(h.t, dir); !maps.Equal(got, want) {
		h.t.Errorf("%s holds %q, want %q", dir, got, want)
	}
}

const execStreamRoute = "POST " + fakeapi.Sandbox + "/exec/stream"

func (h *cliHarness) onExec(exit client.Exit, work func()) {
	h.On(execStreamRoute, func(w http.ResponseWriter, _ *http.Request) {
		work()
		fakeapi.Emit(w, "stdout", fakeapi.Chunk("\xff\x1b[0m"))
		fakeapi.Emit(w, "exit", exit)
	})
}

func TestMistakesAreOneLineAndCreateNothing(t *testing.T) {
	h := newCLIHarness(t)
	h.write("a.py", "")
	for line, want := range map[string]string{
		"run missing.py":                              "does not exist",
		"run":                                         "use: cubby run SCRIPT",
		"run a.py --nonsense":                         "cubby run --help",
		"run a.py --allow=":                           "name a host",
		"run a.py --allow a --offline":                "contradict",
		"run a.py --timeout soon":                     "90s or 5m",
		"run a.py --timeout 0":                        "more than zero",
		"run a.py --env CUBBY_TEST_NEVER_SET":         "not set",
		"run a.py --file nothing:x":                   "no such file",
		"run a.py --out a.py":                         "not a folder",
		"run a.py --driver qemu":                      "would be ignored",
		"sandbox lisst":                               "did you mean list",
		"sandbox cp a b":                              "ID:PATH",
		"sandbox set sb1":                             "nothing to change",
		"run a.py --from-snapshot=":                   "it is empty",
		"run a.py --from-snapshot s --template t":     "contradict",
		"run a.py --volume ./data:/data":              "not a local folder",
		"run a.py --volume v:data":                    "must start with /",
		"run a.py --volume v:/data:rw":                "only :ro",
		"run a.py --browser-volume=":                  "name a volume",
		"run a.py --browser-volume v:ro":              "only the volume's name",
		"sandbox create --autosave often":             "90s or 5m",
		"sandbox fork sb1 --count 0":                  "1 or more",
		"sandbox fork sb1 --metadata x":               "KEY=VALUE",
		"sandbox fork sb1 --allow a --offline":        "contradict",
		"sandbox reset sb1 --snapshot=":               "it is empty",
		"sandbox reset sb1 --before-host=":            "it is empty",
		"sandbox reset sb1 --snapshot s --template t": "only one of",
		"snapshot list --before-host=":                "it is empty",
		"volume create v --size-mb 1G":                "whole number",
		"volume grow v":                               "--size-mb",
		"volume export v":                             "FILE|-",
		"volume export v .":                           "not a file",
		"volume export v new/":                        "not a file",
		"sandbox rm sb1":                              "name a path",
		"template build --image x":                    "needs a name",
	} {
		code := int(clierr.ExitFailure)
		if strings.HasPrefix(line, "run") {
			code = int(clierr.ExitOwnFailure)
		}
		stdout, stderr := h.cubby(code, strings.Fields(line)...)
		h.expect(stdout+stderr, want, "\n")
	}
	if _, created := h.Received("POST /v1/sandboxes"); created {
		t.Error("made a sandbox")
	}
}

func TestCreateAndSet(t *testing.T) {
	h := newCLIHarness(t)
	if stdout, _ := h.cubby(0, "sandbox", "create", "--offline", "--ttl", "0.5"); stdout != "sb1\n" {
		t.Errorf("stdout %q", stdout)
	}
	h.expectRequest("POST /v1/sandboxes", `"allow":[]`, `"ttl_seconds":1,`)
	h.On("PATCH "+fakeapi.Sandbox+"/lifecycle", fakeapi.Reply(client.Lifecycle{}))
	h.cubby(0, "sandbox", "set", "sb1", "--persistent=false")
	h.expectRequest("PATCH "+fakeapi.Sandbox+"/lifecycle", `{"persistent":false}`)
}

func TestExecQuotesWordsAndPassesOnTheCode(t *testing.T) {
	h := newCLIHarness(t)
	h.onExec(client.Exit{ExitCode: 256}, func() {})
	h.stdin = "\xff"
	h.cubby(255, "sandbox", "exec", "sb1", "--stdin", "--", "echo", "a b")
	h.expectRequest(execStreamRoute, `"cmd":"echo 'a b'"`, `"stdin":"/w=="`)
	h.cubby(255, "sandbox", "exec", "sb1", "--", "echo $HOME")
	h.expectRequest(execStreamRoute, `"cmd":"echo $HOME"`)
}

func TestListingsSanitiseGuestText(t *testing.T) {
	h := newCLIHarness(t)
	h.Put("a\x1b[2J\u009bb", "")
	table, _ := h.cubby(0, "sandbox", "ls", "sb1")
	h.expect(table, "NAME", " ab\n")
	asJSON, _ := h.cubby(0, "sandbox", "ls", "sb1:", "--json")
	h.expect(asJSON, `"a\u001b[2J\u009bb"`)
	if none, _ := h.cubby(0, "sandbox", "egress", "sb1", "--json"); none != "[]\n" {
		t.Errorf("got %q", none)
	}
}

func TestCpGoesBothWays(t *testing.T) {
	h := newCLIHarness(t)
	h.Must(os.Mkdir("src", 0o700))
	h.write("src/a", "A")
	h.stdin = "\xff"
	for _, line := range []string{"src sb1:", "src sb1:renamed", "src/a sb1:new/", "- sb1:piped", "sb1:. back", "sb1:piped src"} {
		h.cubby(0, strings.Fields("sandbox cp "+line)...)
	}
	h.expectTree("back", map[string]string{"src/a": "A", "renamed/a": "A", "new/a": "A", "piped": "\xff"})
	h.expectTree("src", map[string]string{"a": "A", "piped": "\xff"})
	if stdout, _ := h.cubby(0, "sandbox", "cp", "sb1:piped", "-"); stdout != "\xff" {
		t.Errorf("stdout %q", stdout)
	}
}

func TestPipedShellIsToldWhenInputEnds(t *testing.T) {
	h := newCLIHarness(t)
	h.On("GET "+fakeapi.Sandbox+"/terminal", func(w http.ResponseWriter, r *http.Request) {
		conn, err := websocket.Accept(w, r, nil)
		for keys := []byte{}; err == nil && !bytes.Contains(keys, []byte{4}); {
			if _, keys, err = conn.Read(r.Context()); err == nil {
				err = conn.Write(r.Context(), websocket.MessageBinary, keys)
			}
		}
		h.Must(err)
		h.Must(conn.Write(r.Context(), websocket.MessageText, []byte(`{"exit":{"exit_code":7}}`)))
		h.Must(conn.CloseNow())
	})
	h.stdin = "ls"
	if stdout, _ := h.cubby(7, "sandbox", "shell", "sb1"); stdout != "ls\n\x04" {
		t.Errorf("screen %q", stdout)
	}
}

func TestTemplateBuildUploadsAndFailsWithTheBuild(t *testing.T) {
	h := newCLIHarness(t)
	h.write("spec.yaml", "name: tools\nbase: browser\ncpu: 1\nmemory_mb: 512\n")
	h.write("image.tar", "LAYERS")
	h.On("POST /v1/templates/build", func(w http.ResponseWriter, r *http.Request) {
		form, err := io.ReadAll(r.Body)
		h.Must(err)
		h.expect(string(form), `{"name":"tools","cpu":2,"memory_mb":512}`, "LAYERS")
		fakeapi.Reply(client.Build{ID: "b1"})(w, r)
	})
	h.On("GET /v1/templates/builds/b1/logs", func(w http.ResponseWriter, _ *http.Request) {
		fakeapi.Emit(w, "done", client.Build{Status: "failed", Error: "no shell"})
	})
	_, stderr := h.cubby(int(clierr.ExitFailure), "template", "build", "spec.yaml", "--cpu", "2", "--image-tarball", "image.tar")
	h.expect(stderr, "no shell")
}

func TestTenantSetKeepsOtherQuotas(t *testing.T) {
	h := newCLIHarness(t)
	h.On("GET /v1/tenants", fakeapi.Reply([]client.Tenant{{Name: "acme", Quota: client.Quota{MaxSandboxes: 5, MaxDiskMB: 9, MaxStorageMB: 7}}}))
	h.On("PUT /v1/tenants/acme", fakeapi.Reply(client.Tenant{}))
	h.cubby(0, "tenant", "set", "acme", "--max-disk-mb", "0")
	h.expectRequest("PUT /v1/tenants/acme", `"max_sandboxes":5`, `"max_disk_mb":0`, `"max_storage_mb":7`)
	h.cubby(0, "tenant", "set", "acme", "--max-storage-mb", "8")
	h.expectRequest("PUT /v1/tenants/acme", `"max_disk_mb":9`, `"max_storage_mb":8`)
}
