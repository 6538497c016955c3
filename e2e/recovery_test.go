package e2e

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"cubby/client"
	"cubby/e2e/fixture"
)

// holdConnections accepts connections and says nothing.
func holdConnections(t *testing.T) (port int) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))(t)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() { _, _ = io.Copy(io.Discard, conn); _ = conn.Close() }()
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port
}

func TestRestart(t *testing.T) {
	t.Parallel()
	s := startServer(t, t.TempDir(), "--allow-private", "127.0.0.1")
	check(t, s.Prepare(t.Context(), "base"))
	for name, signal := range map[string]syscall.Signal{"after kill -9": syscall.SIGKILL, "after a clean stop": syscall.SIGTERM} {
		t.Run(name+" sandboxes are adopted", func(t *testing.T) { testAdoption(t, s, signal) })
	}
	t.Run("a paused sandbox sends nothing until it is resumed", func(t *testing.T) { testPauseHolds(t, s) })
	t.Run("the dead, the overdue and strays are removed", func(t *testing.T) { testCleanUp(t, s) })
	t.Run("a crash during creates, deletes and a build leaves nothing", func(t *testing.T) { testCrashMidway(t, s) })
	t.Run("a new root bakes a new generation, and the old one serves its sandboxes", func(t *testing.T) { testNewGeneration(t, s) })
}

func testAdoption(t *testing.T, s *server, signal syscall.Signal) {
	shop.AddHost("quiet.example", netip.MustParseAddr("127.0.0.1"))
	port := holdConnections(t)
	b := create(t, s.Client, client.CreateRequest{
		Template: "base", Env: map[string]string{"KEPT": "yes"}, TTLSeconds: 777, Network: allowing(shop.URL(), fmt.Sprint("quiet.example:", port)),
	})
	waiter := b.start(fmt.Sprintf("exec 3<>/dev/tcp/quiet.example/%d && touch connected && cat <&3", port))
	b.sh("until [ -e connected ]; do sleep 0.1; done")

	// The client resumes this stream by itself.
	var output bytes.Buffer
	streamed := make(chan error, 1)
	go func() {
		cmd := "touch counting; for i in $(seq 30); do echo $i; sleep 0.1; done; until [ -e go ]; do sleep 0.1; done"
		streamed <- errorOf(b.c.ExecStream(t.Context(), b.ID, client.ExecRequest{Cmd: cmd}, &output, io.Discard))
	}()
	b.sh("until [ -e counting ]; do sleep 0.1; done")
	s.Stop(signal)
	check(t, s.Start())

	wantEqual(t, "state", b.sh("touch go; echo $KEPT"), "yes")
	check(t, <-streamed)
	wantEqual(t, "the stream", strings.TrimSpace(output.String()), b.sh("seq 30"))
	if exit := must(b.c.FollowOutput(t.Context(), b.ID, waiter.ID, client.OutputOptions{}))(t).Exit; exit.ExitCode == 0 {
		t.Error("a connection that died with the server ended as if it were whole")
	}
	wantEqual(t, "an allowed host", b.statusFrom(shop.URL()+"/login"), "200")
	wantEqual(t, "another host", b.statusFrom(shop.CollectorURL()), "000")
	wantEqual(t, "TTL", must(b.c.GetSandbox(t.Context(), b.ID))(t).TTLSeconds, 777)
	check(t, b.c.DeleteSandbox(t.Context(), b.ID))
	s.requireEmpty(t)
	var types []string
	for _, event := range must(b.c.ListEvents(t.Context(), b.ID))(t) {
		types = append(types, event.Type)
	}
	wantEqual(t, "events", fmt.Sprint(types), "[created adopted deleted]")
}

func testPauseHolds(t *testing.T, s *server) {
	ctx, web := t.Context(), newSite("paused.example", blank)
	b := create(t, s.Client, client.CreateRequest{Template: "base", Persistent: true, Network: allowing(web.url)})
	b.start("while :; do curl -sk " + web.url + "; done")
	fixture.Eventually(t, "it sends requests", func() bool { return len(web.requests()) > 0 })
	check(t, b.c.Pause(ctx, b.ID))
	// The server's stop closes every connection, so no request from before the pause is counted later.
	s.Stop(syscall.SIGTERM)
	sent := len(web.requests())
	staysPaused := func(after string, hasMachine bool) {
		t.Helper()
		wantError(t, errorOf(b.c.Exec(ctx, b.ID, client.ExecRequest{Cmd: "true"})), 409, client.CodeConflict, "is paused")
		if after == "a crash" {
			// The save point is older than the pause, and must not be offered as a copy of the paused sandbox.
			wantError(t, errorOf(b.c.CreateSnapshot(ctx, b.ID, client.SnapshotRequest{})), 409, client.CodeConflict, "is paused")
		} else {
			b.snapshot("")
		}
		wantEqual(t, "its status after "+after, b.get().Status, "paused")
		wantEqual(t, "it has a machine after "+after, len(fixture.ProcessesIn(s.MachineDir(b.ID))) > 0, hasMachine)
		wantEqual(t, "requests after "+after, len(web.requests()), sent)
	}
	check(t, s.Start())
	staysPaused("a restart", true)

	s.Stop(syscall.SIGTERM)
	s.killMachines(t, "")
	check(t, s.Start())
	staysPaused("a reboot", false)
	fork := b.fork(client.ForkRequest{Network: allowing(shop.URL())})
	wantEqual(t, "its fork", fork.sh("echo runs"), "runs")
	fork.delete()
	staysPaused("a fork", false)

	check(t, b.c.Resume(ctx, b.ID))
	fixture.Eventually(t, "it sends requests again", func() bool { return len(web.requests()) > sent })

	check(t, b.c.Pause(ctx, b.ID))
	s.killMachines(t, b.ID)
	b.awaitEvent("crashed", 0)
	sent = len(web.requests())
	staysPaused("a crash", false)
	check(t, b.c.Resume(ctx, b.ID))
	wantEqual(t, "recoveries", len(b.events("recovered")), 1)

	check(t, b.c.Pause(ctx, b.ID))
	b.hibernate()
	wantEqual(t, "after its owner has hibernated it, a command", b.sh("echo wakes it"), "wakes it")
	b.delete()
}

func testCleanUp(t *testing.T, s *server) {
	dead, stray := create(t, s.Client, onBase), create(t, s.Client, onBase)
	overdue := create(t, s.Client, client.CreateRequest{Template: "base", MaxLifetimeSeconds: 3})
	s.Stop(syscall.SIGKILL)
	for _, pid := range fixture.ProcessesIn(s.MachineDir(dead.ID)) {
		check(t, syscall.Kill(pid, syscall.SIGKILL))
	}
	// Under another name, a running machine has no record.
	check(t, os.Rename(s.MachineDir(stray.ID), s.MachineDir("sb-stray")))
	check(t, s.Start())
	wantContains(t, "the dead one's reason", dead.awaitEnd().Reason, "stopped while the server was down")
	wantEqual(t, "its status", must(s.Client.GetSandbox(t.Context(), dead.ID))(t).Status, "failed")
	wantEqual(t, "the overdue one's end", overdue.awaitEnd().Type, "expired")
	s.requireEmpty(t)
}

func testCrashMidway(t *testing.T, s *server) {
	onlyInFullRun(t)
	must(s.Client.BuildTemplate(t.Context(), client.BuildRequest{Spec: client.TemplateSpec{Name: "unfinished", Base: "base", Run: []string{"sleep 1000"}}}))(t)
	fixture.Eventually(t, "the build has a machine", func() bool { return len(fixture.ProcessesIn(filepath.Join(s.DataDir(), "builds"))) > 0 })
	for _, delay := range []time.Duration{20, 60, 150, 400, 900} {
		ctx, stop := context.WithCancel(t.Context())
		var churn sync.WaitGroup
		for range 3 {
			churn.Go(func() {
				for ctx.Err() == nil {
					if created, err := s.Client.CreateSandbox(ctx, onBase); err == nil {
						_ = s.Client.DeleteSandbox(ctx, created.ID)
					}
				}
			})
		}
		time.Sleep(delay * time.Millisecond)
		s.Stop(syscall.SIGKILL)
		stop()
		churn.Wait()
		check(t, s.Start())
		for _, survivor := range must(s.Client.ListSandboxes(t.Context()))(t) {
			wantEqual(t, "a survivor", box{survivor, t, s.Client}.sh("echo works"), "works")
			check(t, s.Client.DeleteSandbox(t.Context(), survivor.ID))
		}
		s.requireEmpty(t)
	}
	wantError(t, errorOf(s.Client.GetTemplate(t.Context(), "unfinished")), 404, client.CodeTemplateNotFound)
}

func (s *server) count(t *testing.T, folder string) int {
	t.Helper()
	return len(must(os.ReadDir(filepath.Join(s.DataDir(), folder)))(t))
}

func testNewGeneration(t *testing.T, s *server) {
	onlyInFullRun(t)
	old, verify := create(t, s.Client, onBase), "curl -so /dev/null "+shop.URL()+"/login; echo $?"
	s.Stop(syscall.SIGTERM)
	// The cache is gone too, which must not matter.
	s.Flags = append(s.Flags, "--trust-ca", shop.CAPath(), "--cache-dir", t.TempDir())
	check(t, s.Start())
	wantEqual(t, "a new sandbox", create(t, s.Client, onBase).sh(verify), "0")
	wantEqual(t, "the old one", old.sh(verify), "60")
	wantEqual(t, "generations", s.count(t, "generations"), 2)
	check(t, s.Client.DeleteSandbox(t.Context(), old.ID))
	wantEqual(t, "generations afterwards", s.count(t, "generations"), 1)
}
