package e2e

import (
	"errors"
	"net/http"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"cubby/client"
	"cubby/e2e/fixture"
)

// lifecycleCall is a call that needs a sandbox's VMM.
type lifecycleCall struct {
	name string
	// wakes is set if the call is for a hibernated sandbox, and starts the VMM itself.
	wakes bool
	run   func(b box) error
}

var lifecycleCalls = []lifecycleCall{
	{name: "hibernate", run: func(b box) error {
		return errorOf(b.c.Hibernate(b.t.Context(), b.ID, client.HibernateRequest{}))
	}},
	{name: "snapshot", run: func(b box) error {
		taken, err := b.c.CreateSnapshot(b.t.Context(), b.ID, client.SnapshotRequest{})
		if err != nil {
			return err
		}
		return b.c.DeleteSnapshot(b.t.Context(), taken.ID)
	}},
	{name: "wake", wakes: true, run: func(b box) error { return errorOf(b.c.Wake(b.t.Context(), b.ID)) }},
	{name: "pause and resume", run: func(b box) error {
		if err := b.c.Pause(b.t.Context(), b.ID); err != nil {
			return err
		}
		return b.c.Resume(b.t.Context(), b.ID)
	}},
}

// wantNoInternalError checks the error of a call whose VMM was killed. A VMM's sockets break before the server
// sees the VMM exit. The server must still report the sandbox's crash, and not a fault of its own.
func wantNoInternalError(t *testing.T, what string, err error) {
	t.Helper()
	if failure, ok := errors.AsType[*client.Error](err); !ok || failure.Code == client.CodeInternal {
		t.Errorf("%s: got %v, want an error that reports a crash", what, err)
	}
}

func TestAVMMThatDiesDuringACallIsACrash(t *testing.T) {
	t.Parallel()
	for _, call := range lifecycleCalls {
		t.Run(call.name, func(t *testing.T) {
			killDuring := killWhileStopped
			if call.wakes {
				killDuring = killDuringRestoreHook
			}
			wantNoInternalError(t, "the call", killDuring(t, call))
		})
	}
}

// killWhileStopped stops the VMM, so that the call cannot finish, and then kills the VMM. It returns the call's error.
func killWhileStopped(t *testing.T, call lifecycleCall) error {
	// A call that reaches the server only after the kill finds a recovered sandbox, and succeeds.
	// The next round then gives the call more time to arrive.
	for delay := 250 * time.Millisecond; delay < time.Minute; delay *= 4 {
		b := create(t, shared.Client, autosaving)
		machine := fixture.ProcessesIn(shared.MachineDir(b.ID))
		for _, pid := range machine {
			check(t, syscall.Kill(pid, syscall.SIGSTOP))
		}
		wait := inBackground(func() error { return call.run(b) })
		time.Sleep(delay)
		kill(machine)
		if err := wait(); err != nil {
			return err
		}
	}
	return nil
}

// killDuringRestoreHook kills the VMM while the wake waits for an after-restore hook. It returns the call's error.
func killDuringRestoreHook(t *testing.T, call lifecycleCall) error {
	var reached atomic.Bool
	// Only the first request waits, so that the hook does not delay the recovery.
	gate := newSite("restore-hook.example", func(_ http.ResponseWriter, r *http.Request) {
		if !reached.Swap(true) {
			<-r.Context().Done()
		}
	})
	request := autosaving
	request.Network = allowing(gate.url)
	b := create(t, shared.Client, request)
	b.sh("mkdir -p /etc/cubby/after-restore.d; cd $_; echo 'curl -sS " + gate.url + "' > hook; chmod +x hook")
	b.hibernate()
	wait := inBackground(func() error { return call.run(b) })
	fixture.Eventually(t, "the hook runs", reached.Load)
	kill(fixture.ProcessesIn(shared.MachineDir(b.ID)))
	return wait()
}

// This test spreads kills over the time that each call takes. A kill may miss its call, which proves nothing,
// so TestAVMMThatDiesDuringACallIsACrash has a kill that cannot miss.
func TestAKillAtAnyMomentOfACallIsNoInternalError(t *testing.T) {
	const moments = 12
	for _, call := range lifecycleCalls {
		t.Run(call.name, func(t *testing.T) {
			newSandbox := func() box {
				b := create(t, shared.Client, autosaving)
				if call.wakes {
					b.hibernate()
				}
				return b
			}
			timed := newSandbox()
			began := time.Now()
			check(t, call.run(timed))
			duration := time.Since(began)
			timed.delete()

			hits := 0
			for moment := range moments {
				b := newSandbox()
				// This list lacks the helper processes that the call starts, whose deaths would reveal the kill.
				machine := fixture.ProcessesIn(shared.MachineDir(b.ID))
				wait := inBackground(func() error { return call.run(b) })
				delay := duration * time.Duration(moment) / moments
				time.Sleep(delay)
				if call.wakes {
					machine = fixture.ProcessesIn(shared.MachineDir(b.ID))
				}
				kill(machine)
				if err := wait(); err != nil {
					hits++
					wantNoInternalError(t, "killed after "+delay.String(), err)
				}
				b.delete()
			}
			t.Logf("%d of %d kills fell within the call, which takes %v", hits, moments, duration)
		})
	}
}
