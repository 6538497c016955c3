package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"cubby/client"
	"cubby/e2e/fixture"
)

// retrying is a tenant with one sandbox, and a proxy that loses the server's replies.
type retrying struct {
	b     box
	key   string
	proxy *lossyProxy
}

func TestRetries(t *testing.T) {
	c, key := shared.tenant(t, "retrier")
	proxy := newLossyProxy(t)
	r := retrying{deleteAtEnd(t, c, must(proxy.losing(t, 2, key).CreateSandbox(t.Context(), onBase))(t)), key, proxy}
	wantEqual(t, "creates sent, and replayed", fmt.Sprint(proxy.posts.Load(), proxy.replays.Load()), "3 2")
	wantSandboxes(t, c, 1)
	for _, test := range []struct {
		name string
		run  func(retrying, *testing.T)
	}{
		{"a lost reply is given again", retrying.testReplay},
		{"a retry joins the call that runs", retrying.testJoin},
		{"a key names one request of one caller", retrying.testKeys},
		{"a call that is given up leaves nothing", retrying.testAbandon},
		{"each failure has its error and its advice", retrying.testFailures},
	} {
		t.Run(test.name, func(t *testing.T) {
			r.b.t = t
			test.run(r, t)
		})
	}
}

func (r retrying) execPath() string { return "/v1/sandboxes/" + r.b.ID + "/exec" }

func (r retrying) awaitSleepers(t *testing.T, count string) {
	t.Helper()
	fixture.Eventually(t, count+" sleep", func() bool { return r.b.sh(countSleepProcesses) == count })
}

func (r retrying) testReplay(t *testing.T) {
	for _, size := range []int{10, 200_000} {
		cmd := fmt.Sprintf("echo %d >> runs; head -c %[1]d /dev/zero; exit 3", size)
		result := must(r.proxy.losing(t, 1, r.key).Exec(t.Context(), r.b.ID, client.ExecRequest{Cmd: cmd}))(t)
		wantEqual(t, "its exit code and output", fmt.Sprint(result.ExitCode, len(result.Stdout)), fmt.Sprint(3, size))
	}
	// A stream is not kept, so all that can be said is that it was begun.
	streamed := client.ExecRequest{Cmd: "echo streamed >> runs"}
	wantError(t, errorOf(r.proxy.losing(t, 1, r.key).ExecStream(t.Context(), r.b.ID, streamed, nil, nil)), 409, client.CodeOutcomeUnknown)
	// The hang-up may have killed it before it wrote.
	wantEqual(t, "runs", strings.TrimSuffix(r.b.sh("cat runs"), "\nstreamed"), "10\n200000")
}

func (r retrying) testJoin(t *testing.T) {
	c, posts := r.proxy.losing(t, 0, r.key), r.proxy.posts.Load()
	var result client.ExecResult
	wait := inBackground(func() (err error) {
		result, err = c.Exec(t.Context(), r.b.ID, client.ExecRequest{Cmd: "echo $$ >> joined; until [ -e go ]; do sleep 0.1; done; echo $$"})
		return err
	})
	first := r.b.sh("until [ -s joined ]; do sleep 0.1; done; cat joined")
	r.proxy.CloseClientConnections()
	fixture.Eventually(t, "it is sent again", func() bool { return r.proxy.posts.Load() > posts+1 })
	r.b.sh("touch go")
	check(t, wait())
	wantEqual(t, "the process that answered", result.Stdout, first+"\n")
	wantEqual(t, "those that ran", r.b.sh("cat joined"), first)
}

func (r retrying) testKeys(t *testing.T) {
	const count = `{"cmd": "echo >> count; wc -l < count"}`
	first := shared.postOnce(t, r.key, "same", r.execPath(), count)
	wantError(t, shared.postOnce(t, r.key, "same", r.execPath(), `{"cmd": "rm count"}`).asError(), 400, client.CodeInvalidRequest, "another request")
	wantError(t, shared.postOnce(t, r.key, "same", r.execPath()+"/stream", count).asError(), 400, client.CodeInvalidRequest, "another request")

	_, colleague := shared.tenant(t, "retrier")
	wantContains(t, "with another API key", shared.postOnce(t, colleague, "same", r.execPath(), count).body, `"stdout":"2\n"`)
	shared.abandon(t, colleague, "same")
	wantError(t, shared.postOnce(t, shared.Key, "same", r.execPath(), count).asError(), 404, client.CodeNotFound)
	wantError(t, shared.postOnce(t, "wrong", "same", r.execPath(), count).asError(), 401, client.CodeUnauthorized)

	wantReplay(t, shared.postOnce(t, r.key, "same", r.execPath(), count), first)
	wantEqual(t, "runs", r.b.sh("wc -l < count"), "2")
}

func (r retrying) testAbandon(t *testing.T) {
	err := errorOf(r.proxy.losing(t, 1, r.key, client.WithRetryWindow(0)).CreateSandbox(t.Context(), onBase))
	wantFailure(t, err, client.ErrUnreachable, "may have taken effect")
	// The client waits only a few seconds for the server to have done it.
	fixture.Eventually(t, "its sandbox is destroyed", func() bool { return len(must(r.b.c.ListSandboxes(t.Context()))(t)) == 1 })

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	wait := inBackground(func() error { return errorOf(r.b.c.Exec(ctx, r.b.ID, client.ExecRequest{Cmd: "sleep 1000"})) })
	r.awaitSleepers(t, "1")
	cancel()
	wantEqual(t, "a cancelled call", wait(), context.Canceled)
	r.awaitSleepers(t, "0")

	shared.abandon(t, r.key, "overtaken")
	wantError(t, shared.postOnce(t, r.key, "overtaken", r.execPath(), `{"cmd": "touch late"}`).asError(), 409, client.CodeOutcomeUnknown, "given up")

	// A wake answers with a sandbox too, but has not made it.
	wantContains(t, "a wake", shared.postOnce(t, r.key, "wake", "/v1/sandboxes/"+r.b.ID+"/wake", "").body, r.b.ID)
	shared.abandon(t, r.key, "wake")
	wantEqual(t, "a fork", shared.postOnce(t, r.key, "fork", "/v1/sandboxes/"+r.b.ID+"/fork", "{}").status/100, 2)
	wantSandboxes(t, r.b.c, 2)
	shared.abandon(t, r.key, "fork")
	wantSandboxes(t, r.b.c, 1)
	r.b.sh("test ! -e late")
}

func wantFailure(t *testing.T, err, kind error, words ...string) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Fatalf("got %v, want %v", err, kind)
	}
	wantContains(t, kind.Error(), err.Error(), words...)
}

func (p *program) fails(t *testing.T, code int, words ...string) {
	t.Helper()
	wantEqual(t, "standard output", p.exits(t, code), "")
	wantContains(t, "standard error", p.stderr.String(), words...)
}

func (r retrying) testFailures(t *testing.T) {
	cubby := func(key string, args ...string) *program {
		p := shared.cubby(t, append([]string{"sandbox"}, args...)...)
		p.Env = append(p.Env, "CUBBY_API_KEY="+key)
		return p
	}
	wantFailure(t, r.proxy.losing(t, 0, "wrong").Pause(t.Context(), r.b.ID), client.ErrUnauthorized)
	cubby("wrong", "list").fails(t, 1, "check CUBBY_API_KEY")

	c, begun := r.proxy.losing(t, 0, r.key, client.WithResumeWindow(0)), make(signalWriter, 1)
	wait := inBackground(func() error {
		return errorOf(c.ExecStream(t.Context(), r.b.ID, client.ExecRequest{Cmd: "echo; sleep 1000"}, begun, io.Discard))
	})
	<-begun
	r.proxy.CloseClientConnections()
	wantFailure(t, wait(), client.ErrStreamCut, "outcome is unknown")

	r.b.delete()
	wantFailure(t, r.b.c.Pause(t.Context(), r.b.ID), client.ErrSandboxGone)
	cubby(r.key, "exec", r.b.ID, "--", "true").fails(t, 125, "has ended", "create another")

	must(shared.Client.SetQuota(t.Context(), "retrier", client.Quota{MaxMemoryMB: 1}))(t)
	wantFailure(t, errorOf(r.b.c.CreateSandbox(t.Context(), onBase)), client.ErrBusy)
	cubby(r.key, "create", "--template", "base").fails(t, 1, "raise the quota")

	// Such a refusal has done nothing, so its key can be used again.
	create := func() int {
		return shared.postOnce(t, r.key, "refused", "/v1/sandboxes", `{"template": "base"}`).status
	}
	wantEqual(t, "with no room", create(), http.StatusTooManyRequests)
	must(shared.Client.SetQuota(t.Context(), "retrier", client.Quota{}))(t)
	wantEqual(t, "with room", create(), http.StatusCreated)
	shared.abandon(t, r.key, "refused")
	wantSandboxes(t, r.b.c, 0)
}

// signalWriter signals each write on its channel, and never blocks.
type signalWriter chan struct{}

func (w signalWriter) Write(p []byte) (int, error) {
	select {
	case w <- struct{}{}:
	default:
	}
	return len(p), nil
}

func TestAReplyOutlivesItsServer(t *testing.T) {
	s := startServer(t, t.TempDir())
	first := s.postOnce(t, s.Key, "new-key", "/v1/keys", "{}")
	var made client.Key
	check(t, json.Unmarshal([]byte(first.body), &made))
	s.Stop(syscall.SIGKILL)
	for _, path := range must(filepath.Glob(filepath.Join(s.DataDir(), "cubby.db*")))(t) {
		wantEqual(t, "the reply's secret is in "+path, strings.Contains(readFile(t, path), made.Secret), false)
	}
	wantFailure(t, errorOf(s.Client.CreateSandbox(t.Context(), onBase)), client.ErrUnreachable)
	s.cubby(t, "batch", scriptFile(t, "task.sh", "true")).exits(t, 125)
	s.cubby(t, "run", scriptFile(t, "task.sh", "true")).fails(t, 125, "no answer", "cubby serve")

	check(t, s.Start())
	wantReplay(t, s.postOnce(t, s.Key, "new-key", "/v1/keys", "{}"), first)
}
