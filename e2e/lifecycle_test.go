package e2e

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"cubby/client"
	"cubby/e2e/fixture"
	"cubby/internal/core"
)

func TestCreateWithNoBodyRestoresTheBrowserTemplate(t *testing.T) {
	wantError(t, notReadyAtFirst, 503, client.CodeNotReady)
	reply := shared.send(t, shared.Key, http.MethodPost, "/v1/sandboxes", "")
	wantEqual(t, "status", reply.status, http.StatusCreated)
	wantContains(t, "the sandbox", reply.body, `"template":"browser"`, `"status":"running"`, `"driver":"`+*driverName+`"`,
		`"memory_mb":4096`, `"ttl_seconds":300`, `"max_lifetime_seconds":3600`)
	listed := must(shared.Client.ListSandboxes(t.Context()))(t)
	if len(listed) != 1 {
		t.Fatalf("listed %+v", listed)
	}
	wantEqual(t, "it did not boot", listed[0].BootMode == "restore" || listed[0].BootMode == "pool", true)
	wantEqual(t, "isolation", listed[0].Isolation, must(shared.Client.GetHost(t.Context()))(t).Isolation)
	check(t, shared.Client.DeleteSandbox(t.Context(), listed[0].ID))
	wantEqual(t, "an empty list", shared.send(t, shared.Key, http.MethodGet, "/v1/sandboxes", "").body, "[]\n")
}

func TestNothingRemainsAfterDelete(t *testing.T) {
	for range 2 {
		b := newBase(t)
		b.sh("echo secret > file; sleep 1000 &")
		check(t, b.c.DeleteSandbox(t.Context(), b.ID))
		shared.requireGone(t, b.ID)
		wantError(t, errorOf(b.c.GetSandbox(t.Context(), b.ID)), 404, client.CodeNotFound, "deleted on request")
		wantError(t, b.write("file", "x"), 404, client.CodeNotFound)
		events := must(b.c.ListEvents(t.Context(), b.ID))(t)
		wantEqual(t, "events", fmt.Sprint(len(events), events[0].Type, events[len(events)-1].Type), "2createddeleted")
	}
}

func TestTTL(t *testing.T) {
	const ttl = 2
	start := func(t *testing.T, request client.CreateRequest) box {
		t.Parallel()
		request.Template, request.TTLSeconds = "base", 60
		return create(t, shared.Client, request)
	}
	shorten := func(b box) {
		must(b.c.ChangeLifecycle(b.t.Context(), b.ID, client.LifecycleChange{TTLSeconds: new(ttl)}))(b.t)
	}
	wantExpiry := func(b box, reason string) {
		b.t.Helper()
		last := b.awaitEnd()
		wantEqual(b.t, "event", last.Type, "expired")
		wantContains(b.t, "reason", last.Reason, reason)
		shared.requireGone(b.t, b.ID)
	}
	t.Run("polling is not activity", func(t *testing.T) {
		t.Parallel()
		b := create(t, shared.Client, client.CreateRequest{Template: "base", TTLSeconds: ttl})
		fixture.Eventually(t, "it expires", func() bool {
			_, _ = b.c.ListCommands(t.Context(), b.ID)
			_, _ = b.c.GetLifecycle(t.Context(), b.ID)
			return errorOf(b.c.GetSandbox(t.Context(), b.ID)) != nil
		})
		wantExpiry(b, "ttl_seconds of 2")
	})
	t.Run("a running command is activity", func(t *testing.T) {
		b := start(t, client.CreateRequest{})
		shorten(b)
		wantEqual(t, "output", b.sh("sleep 5; echo survived"), "survived")
		wantExpiry(b, "unused")
	})
	t.Run("a background command is activity", func(t *testing.T) {
		b := start(t, client.CreateRequest{})
		began := time.Now()
		b.start("sleep 5")
		shorten(b)
		wantExpiry(b, "unused")
		if lived := time.Since(began); lived < (5+ttl-1)*time.Second {
			t.Errorf("it ended after %v", lived)
		}
	})
	t.Run("the lifetime ends a busy sandbox", func(t *testing.T) {
		b := start(t, client.CreateRequest{MaxLifetimeSeconds: 4, Persistent: true})
		wantError(t, errorOf(b.c.Exec(t.Context(), b.ID, client.ExecRequest{Cmd: "sleep 1000"})), 409, client.CodeSandboxEnded, "max_lifetime_seconds of 4")
		wantExpiry(b, "max_lifetime_seconds")
	})
	t.Run("a persistent sandbox stays until it is not", func(t *testing.T) {
		b := start(t, client.CreateRequest{Persistent: true, Reason: "a test"})
		wantEqual(t, "lifetime", b.MaxLifetimeSeconds, 0)
		shorten(b)
		fixture.Eventually(t, "it is idle past its TTL", func() bool { return must(b.c.GetLifecycle(t.Context(), b.ID))(t).IdleSeconds > ttl+1 })
		must(b.c.ChangeLifecycle(t.Context(), b.ID, client.LifecycleChange{Persistent: new(false)}))(t)
		wantExpiry(b, "unused")
	})
}

func TestRacingCallsLeaveNothing(t *testing.T) {
	c, _ := shared.tenant(t, "racer")
	create(t, c, onBase)
	create(t, c, onBase)
	var calls sync.WaitGroup
	for i := range 12 {
		// The creators leave at different points of the restore.
		calls.Go(func() {
			ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i*i*10)*time.Millisecond)
			defer cancel()
			_, _ = c.CreateSandbox(ctx, onBase)
		})
	}
	created := make(chan struct{})
	go func() { calls.Wait(); close(created) }()
	fixture.Eventually(t, "all are deleted", func() bool {
		finished := false
		select {
		case <-created:
			finished = true
		default:
		}
		listed := must(c.ListSandboxes(t.Context()))(t)
		var racers sync.WaitGroup
		for _, sandbox := range listed {
			for _, call := range []func() error{
				func() error { return errorOf(c.Exec(t.Context(), sandbox.ID, client.ExecRequest{Cmd: "sleep 1000"})) },
				func() error { return c.DeleteSandbox(t.Context(), sandbox.ID) },
				func() error { return c.DeleteSandbox(t.Context(), sandbox.ID) },
			} {
				racers.Go(func() {
					if err := call(); err != nil && client.ErrorCode(err) != client.CodeNotFound && client.ErrorCode(err) != client.CodeSandboxEnded {
						t.Errorf("a racing call failed with %v", err)
					}
				})
			}
		}
		racers.Wait()
		return finished && len(listed) == 0
	})
	shared.requireEmpty(t)
}

func TestMisbehavingGuestHarmsOnlyItself(t *testing.T) {
	neighbour := newBase(t)
	deletable := func(b box) {
		b.t.Helper()
		wantEqual(b.t, "the neighbour", must(neighbour.c.Exec(b.t.Context(), neighbour.ID, client.ExecRequest{Cmd: "echo fine"}))(b.t).Stdout, "fine\n")
		check(b.t, b.c.DeleteSandbox(b.t.Context(), b.ID))
		shared.requireGone(b.t, b.ID)
	}
	t.Run("it signals its agent", func(t *testing.T) {
		b := newBase(t)
		signals := "{1..31}"
		if !host.Capabilities.Linux {
			signals = "{1..8} {10..18} {20..31}" // only Linux shields its first process from the two that cannot be caught
		}
		b.sh("for signal in " + signals + "; do kill -$signal 1; done")
		b.exec(client.ExecRequest{Cmd: "kill -9 -1"})
		wantEqual(t, "afterwards", b.sh("echo alive"), "alive")
	})
	t.Run("it crashes its kernel", func(t *testing.T) {
		b := newBase(t)
		words, err := b.execThroughACrash()
		wantError(t, err, 409, client.CodeSandboxEnded, words)
		wantEqual(t, "event", b.awaitEnd().Type, "failed")
		shared.requireGone(t, b.ID)
		failed := must(b.c.GetSandbox(t.Context(), b.ID))(t)
		wantContains(t, "the sandbox", failed.Status+" "+failed.Failure, "failed", words)
		deletable(b)
	})
	t.Run("it eats its memory", func(t *testing.T) {
		b := newBase(t)
		wantEqual(t, "exit code", b.exec(client.ExecRequest{Cmd: "exec tail /dev/zero"}).ExitCode, 137)
		wantEqual(t, "afterwards", b.sh("echo alive"), "alive")
	})
	t.Run("it stops answering", func(t *testing.T) {
		t.Parallel()
		b := newBase(t)
		wantError(t, errorOf(b.c.Exec(t.Context(), b.ID, client.ExecRequest{Cmd: "ip address del 100.127.255.2/30 dev eth0"})), 502, client.CodeGuestFailed, "not answering")
		deletable(b)
	})
}

func TestRequireIsolation(t *testing.T) {
	for _, required := range []core.Isolation{core.GVisor, core.KVM} {
		request := client.CreateRequest{Template: "base", RequireIsolation: string(required)}
		if core.Isolation(host.Isolation).AtLeast(required) {
			wantEqual(t, "isolation", create(t, shared.Client, request).Isolation, host.Isolation)
			continue
		}
		wantError(t, errorOf(shared.Client.CreateSandbox(t.Context(), request)), 409, client.CodeIsolationUnavailable, "only "+host.Isolation, "/dev/kvm")
	}
}
