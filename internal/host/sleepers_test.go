package host

import (
	"context"
	"database/sql"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"cubby/internal/core"
	"cubby/internal/host/template"
	"cubby/internal/machine"
	"cubby/internal/machine/instance"
	"cubby/internal/storage/store"
	"cubby/internal/sys/seal"
)

// These tests run a host on a fake clock, with sandboxes that have no machine and cannot get one.

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type noMachines struct{ machine.Driver }

func (noMachines) Remove(string) error { return nil }

type noObserver struct{ Observer }

func (noObserver) Happened(core.EventType) {}
func (noObserver) Ended(core.EventType)    {}

// openHost starts a host that finds the given sandboxes in its store.
func openHost(t *testing.T, records ...core.Sandbox) *Host {
	ctx, dir, logger := t.Context(), t.TempDir(), slog.New(slog.DiscardHandler)
	database := must(store.Open(ctx, filepath.Join(dir, "cubby.db")))
	t.Cleanup(func() { must(0, database.Close()) })
	database.UseKey(must(seal.Parse([]byte(strings.Repeat("k", 32)))))
	must(0, database.PutTenant(ctx, core.Tenant{Name: "a"}))
	for _, record := range records {
		must(0, database.AddSandbox(ctx, record))
	}
	templates := must(template.Open(ctx, template.Config{DataDir: dir, Store: database, Logger: logger}))
	t.Cleanup(templates.Close)
	h := must(Open(ctx, Config{
		DataDir: dir, Store: database, Templates: templates, Logger: logger, Observer: noObserver{},
		Launcher: instance.Launcher{Driver: noMachines{}}, Logins: func(*Host) Logins { return nil },
	}))
	t.Cleanup(h.Close)
	return h
}

func sleeper(id string, expiresIn time.Duration) core.Sandbox {
	return core.Sandbox{ID: id, Tenant: "a", Status: core.Hibernated, Saved: true, ExpiresAt: ExpiryAfter(expiresIn)}
}

// refuseWrites makes every change to a sandbox fail, until restore.
func refuseWrites(t *testing.T, h *Host) (restore func()) {
	db := must(sql.Open("sqlite", filepath.Join(h.DataDir, "cubby.db")))
	t.Cleanup(func() { must(0, db.Close()) })
	synctest.Wait()
	must(db.ExecContext(t.Context(), "CREATE TRIGGER outage BEFORE UPDATE ON sandboxes BEGIN SELECT RAISE(ABORT, 'outage'); END"))
	return func() {
		synctest.Wait()
		must(db.ExecContext(t.Context(), "DROP TRIGGER outage"))
	}
}

// wantStory compares a sandbox's status, followed by the types of its events.
func wantStory(t *testing.T, h *Host, id, want string) {
	t.Helper()
	synctest.Wait()
	story := []string{string(must(h.stored(t.Context(), "a", id)).ShownStatus())}
	for _, event := range must(h.Store.Events(t.Context(), id, 0)) {
		story = append(story, string(event.Type))
	}
	if got := strings.Join(story, " "); got != want {
		t.Errorf("sandbox %s: got %q, want %q", id, got, want)
	}
}

func TestAnEndDuringAnOutageIsStoredAfterIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := openHost(t, sleeper("sb", 0))
		// Only its keeper knows that a running sandbox has ended. No sweep finds it.
		l := must(h.hold("a", "sb", h.load))
		must(0, l.do(t.Context(), func(l *live) error {
			running := l.record
			running.Status = core.Running
			return h.commit(l, store.Change{Sandbox: running})
		}))
		restore := refuseWrites(t, h)
		l.end(core.EventExpired, "its TTL ended")
		h.letGo(l)
		time.Sleep(2 * time.Minute)
		if err := h.Delete(t.Context(), "a", "sb"); core.CodeOf(err) != core.CodeNotReady {
			t.Errorf("a delete during the outage: %v", err)
		}
		wantStory(t, h, "sb", "running")
		restore()
		time.Sleep(mendRetry)
		wantStory(t, h, "sb", "deleted expired")
		if h.Count() != 0 {
			t.Error("its keeper has stayed")
		}
	})
}

func TestEventsOfAnOutageAreStoredAfterIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := openHost(t, sleeper("sb", 0))
		restore := refuseWrites(t, h)
		must(0, h.do(t.Context(), "a", "sb", func(l *live) error {
			h.note(l, l.record, core.Event{Time: now(), Type: core.EventCrashed})
			h.note(l, l.record, core.Event{Time: now(), Type: core.EventDamaged})
			return nil
		}))
		time.Sleep(time.Minute)
		restore()
		time.Sleep(mendRetry)
		wantStory(t, h, "sb", "hibernated crashed damaged")
	})
}

func TestABusyKeeperStopsNoOtherExpiry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := openHost(t, sleeper("busy", time.Second), sleeper("same-sweep", 2*time.Second), sleeper("later", time.Minute))
		profileFree := make(chan struct{})
		go func() { must(0, h.do(t.Context(), "a", "busy", func(*live) error { <-profileFree; return nil })) }()
		time.Sleep(2 * time.Minute)
		wantStory(t, h, "same-sweep", "deleted expired")
		wantStory(t, h, "later", "deleted expired")
		wantStory(t, h, "busy", "hibernated")
		close(profileFree)
		wantStory(t, h, "busy", "deleted expired")
	})
}

// busyProfile is an exclusive profile that another sandbox never gives up.
type busyProfile struct{ Logins }

func (busyProfile) TakeTurn(ctx context.Context, _ core.Binding) (func(), error) {
	<-ctx.Done()
	return nil, context.Cause(ctx)
}

func TestARecoveryWaitsForItsProfileOnlyUntilItIsOverdue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, l := &Host{logins: busyProfile{}}, &live{ctx: t.Context(), reviving: true, record: sleeper("sb", time.Minute)}
		l.record.ProfileID = "profile"
		if _, err := h.awaitProfile(l); core.CodeOf(err) != core.CodeProfileBusy || l.record.Overdue(time.Now()) == "" {
			t.Errorf("got %v at %v", err, time.Now())
		}
	})
}

func TestAPausedSandboxWithNoMachineIsWokenByNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		paused := sleeper("sb", 0)
		paused.ComeBackAs = core.Paused
		h, ctx := openHost(t, paused), t.Context()
		_, checkErr := h.CheckLogin(ctx, "a", "sb")
		_, inspectErr := h.Inspect(ctx, "a", "sb")
		_, snapshotErr := h.TakeSnapshot(ctx, "a", "sb", Keeping{})
		for call, err := range map[string]error{
			"wake": h.Wake(ctx, "a", "sb"), "wake without its login": h.WakeWithoutLogin(ctx, "a", "sb"),
			"pause": h.Pause(ctx, "a", "sb"), "check of its login": checkErr, "inspection": inspectErr,
			"snapshot with no save point": snapshotErr,
		} {
			if core.CodeOf(err) != core.CodeConflict || !strings.Contains(err.Error(), "is paused") {
				t.Errorf("%s: %v", call, err)
			}
		}
		// Only a resume gets as far as a start. That fails here, which must leave the sandbox paused.
		if err := h.Resume(ctx, "a", "sb"); err == nil || !strings.Contains(err.Error(), "template") {
			t.Errorf("resume: %v", err)
		}
		wantStory(t, h, "sb", "paused")
		must(0, h.Delete(ctx, "a", "sb"))
		wantStory(t, h, "sb", "deleted deleted")
	})
}

func TestThePausedLifetimeRunsWithoutAMachine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		paused := core.Sandbox{
			ID: "sb", Tenant: "a", Status: core.Paused, StartedAt: now().Add(-time.Minute),
			Lifecycle: core.Lifecycle{TTL: time.Second, MaxLifetime: 3 * time.Minute},
		}
		h := openHost(t, paused.Stranded(now()))
		time.Sleep(time.Minute)
		must(h.ChangeLifecycle(t.Context(), "a", "sb", func(l *core.Lifecycle) { l.MaxLifetime = 4 * time.Minute }))
		time.Sleep(2*time.Minute - time.Second)
		wantStory(t, h, "sb", "paused")
		time.Sleep(2 * sweepInterval)
		wantStory(t, h, "sb", "deleted expired")
	})
}

func TestALimitThatIsGivenToAPausedSandboxWithNoMachineEndsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		paused := sleeper("sb", 0)
		paused.ComeBackAs, paused.Lifecycle = core.Paused, core.Lifecycle{Persistent: true}
		h := openHost(t, paused)
		must(h.ChangeLifecycle(t.Context(), "a", "sb", func(l *core.Lifecycle) { l.MaxLifetime = time.Minute }))
		time.Sleep(10 * time.Minute)
		wantStory(t, h, "sb", "deleted expired")
	})
}
