package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"cubby/client"
	"cubby/e2e/fixture"
	"cubby/internal/machine/machinetest"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// must unwraps a result: must(c.Call())(t).
func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func wantEqual[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %.300s, want %.300s", what, fmt.Sprintf("%#v", got), fmt.Sprintf("%#v", want))
	}
}

func wantContains(t testing.TB, what, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("%s: %.2000q lacks %q", what, got, want)
		}
	}
}

// wantError checks an API error's status, code and words.
func wantError(t testing.TB, err error, status int, code string, words ...string) {
	t.Helper()
	failure, ok := errors.AsType[*client.Error](err)
	if !ok || failure.Status != status || failure.Code != code {
		t.Errorf("got %#v, want a %d %s", err, status, code)
		return
	}
	wantContains(t, code, failure.Message, words...)
}

func errorOf[T any](_ T, err error) error { return err }

type server struct{ *fixture.Server }

// startServer starts a server of the test's own, which prepares nothing by itself.
func startServer(t *testing.T, home string, flags ...string) *server {
	t.Helper()
	s := &server{&fixture.Server{Programs: programs, Home: home, Flags: flags}}
	s.startForTest(t)
	return s
}

func (s *server) startForTest(t *testing.T) {
	t.Helper()
	s.DNS = shop.DNSAddr().String()
	if !slices.Contains(s.Flags, "--prepare") {
		s.Flags = append([]string{"--prepare", "none"}, s.Flags...)
	}
	t.Cleanup(func() {
		check(t, s.Close())
		if t.Failed() {
			t.Log(s.Log())
		}
	})
	check(t, s.Start())
}

// box is a sandbox that is deleted when its test ends.
type box struct {
	client.Sandbox
	t *testing.T
	c *client.Client
}

func create(t *testing.T, c *client.Client, request client.CreateRequest) box {
	t.Helper()
	return deleteAtEnd(t, c, must(c.CreateSandbox(t.Context(), request))(t))
}

var onBase = client.CreateRequest{Template: "base"}

func newBase(t *testing.T) box { return create(t, shared.Client, onBase) }

func (b box) exec(request client.ExecRequest) client.ExecResult {
	b.t.Helper()
	return must(b.c.Exec(b.t.Context(), b.ID, request))(b.t)
}

// sh runs a command that must succeed, and returns its trimmed output.
func (b box) sh(cmd string) string {
	b.t.Helper()
	return b.shWithStdin(cmd, "")
}

func (b box) shWithStdin(cmd, stdin string) string {
	b.t.Helper()
	result := b.exec(client.ExecRequest{Cmd: cmd, Stdin: stdin})
	if result.ExitCode != 0 {
		b.t.Fatalf("%s: exit %d\n%s%s", cmd, result.ExitCode, result.Stdout, result.Stderr)
	}
	return strings.TrimSpace(result.Stdout)
}

func (b box) start(cmd string) client.Command {
	b.t.Helper()
	return must(b.c.StartCommand(b.t.Context(), b.ID, client.ExecRequest{Cmd: cmd}))(b.t)
}

func (b box) write(path, content string) error {
	return errorOf(b.c.WriteFile(b.t.Context(), b.ID, path, strings.NewReader(content), 0))
}

func (b box) read(path string) (string, error) {
	file, err := b.c.OpenFile(b.t.Context(), b.ID, path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	content, err := io.ReadAll(file)
	return string(content), err
}

// awaitEnd follows the sandbox's events, and returns the last.
func (b box) awaitEnd() (last client.Event) {
	b.t.Helper()
	check(b.t, b.c.FollowEvents(b.t.Context(), b.ID, func(event client.Event) error { last = event; return nil }))
	return last
}

func (s *server) requireGone(t *testing.T, id string) {
	t.Helper()
	machinetest.RequireGone(t, s.MachineDir(id))
}

// requireEmpty fails if any build's files are left, or any machine but those of the pool.
func (s *server) requireEmpty(t *testing.T) {
	t.Helper()
	var left string
	// The pool may be starting or ending a machine.
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		machines, pids := s.machines(), fixture.ProcessesIn(s.DataDir())
		for _, id := range machines {
			its := fixture.ProcessesIn(s.MachineDir(id))
			pids = slices.DeleteFunc(pids, func(pid int) bool { return slices.Contains(its, pid) })
		}
		builds, pooled := must(filepath.Glob(filepath.Join(s.DataDir(), "builds/*")))(t), int(s.metric(t, "cubby_pooled_sandboxes"))
		if len(machines) == pooled && len(builds)+len(pids) == 0 {
			return
		}
		left = fmt.Sprintf("machines %v, of which %d are pooled; builds %v; other processes %v", machines, pooled, builds, pids)
	}
	t.Error("left behind:", left)
}

// metric returns the value of a series that has no labels.
func (s *server) metric(t *testing.T, name string) (value float64) {
	t.Helper()
	_, rest, _ := strings.Cut(s.send(t, s.Key, http.MethodGet, "/metrics", "").body, "\n"+name+" ")
	must(fmt.Sscan(rest, &value))(t)
	return value
}

// tenant makes a tenant, and returns a client and a key of its own.
func (s *server) tenant(t *testing.T, name string) (*client.Client, string) {
	t.Helper()
	key := must(s.Client.CreateKey(t.Context(), client.KeyRequest{Tenant: name}))(t)
	return must(client.New(s.URL, key.Secret))(t), key.Secret
}

// httpReply is a reply as it is on the wire.
type httpReply struct {
	status int
	header http.Header
	body   string
}

// send makes a request by hand, as curl would.
func (s *server) send(t *testing.T, key, method, path, body string) httpReply {
	t.Helper()
	request := must(http.NewRequestWithContext(t.Context(), method, s.URL+path, strings.NewReader(body)))(t)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if key != "" {
		request.Header.Set("Authorization", "Bearer "+key)
	}
	return doRequest(t, request)
}

func doRequest(t *testing.T, request *http.Request) httpReply {
	t.Helper()
	response, err := http.DefaultClient.Do(request)
	check(t, err)
	defer response.Body.Close()
	return httpReply{response.StatusCode, response.Header, string(must(io.ReadAll(response.Body))(t))}
}

func (a httpReply) asError() error {
	var body client.ErrorBody
	if err := json.Unmarshal([]byte(a.body), &body); err != nil {
		return errors.New(a.body)
	}
	return &client.Error{Status: a.status, Code: body.Code, Message: body.Message}
}

// program is one run of the CLI.
type program struct {
	*exec.Cmd
	stdout, stderr bytes.Buffer
}

func newProgram(t *testing.T, path string, env []string, args ...string) *program {
	p := &program{Cmd: exec.CommandContext(t.Context(), path, args...)}
	p.Dir, p.Env, p.Stdout, p.Stderr = t.TempDir(), env, &p.stdout, &p.stderr
	return p
}

// cubby prepares a run of the CLI against the server.
func (s *server) cubby(t *testing.T, args ...string) *program {
	return newProgram(t, filepath.Join(programs, "cubby"), append(fixture.Environment(t.TempDir()), "CUBBY_API="+s.URL, "CUBBY_API_KEY="+s.Key), args...)
}

// exits runs the program to its end, checks its exit code, and returns its standard output.
func (p *program) exits(t *testing.T, want int) string {
	t.Helper()
	var err error
	if p.Process == nil {
		err = p.Run()
	} else {
		err = p.Wait()
	}
	if p.ProcessState.ExitCode() != want {
		t.Fatalf("%v: %v, want exit %d\n%s%s", p.Args, err, want, &p.stdout, &p.stderr)
	}
	return p.stdout.String()
}

// writeFiles makes a folder with the given files, and returns it.
func writeFiles(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		check(t, os.WriteFile(path, []byte(content), 0o755))
	}
	return dir
}

func readFile(t *testing.T, path ...string) string {
	t.Helper()
	return string(must(os.ReadFile(filepath.Join(path...)))(t))
}

// withLongDeadline returns a context for a wait that only a fault would make long.
func withLongDeadline(t *testing.T) (context.Context, func()) {
	return context.WithTimeout(t.Context(), 2*time.Minute)
}

// cubbyAs is cubby for another tenant than the first.
func (s *server) cubbyAs(t *testing.T, key string, args ...string) *program {
	p := s.cubby(t, args...)
	p.Env = append(p.Env, "CUBBY_API_KEY="+key)
	return p
}
