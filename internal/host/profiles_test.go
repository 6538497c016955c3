package host_test

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"cubby/internal/core"
	"cubby/internal/host"
	"cubby/internal/host/hosttest"
	"cubby/internal/host/supervisor"
	"cubby/internal/host/volumes"
	"cubby/internal/machine/fake"
	"cubby/internal/sys/syncx"
)

// exclusiveProfile is the one profile of a server, whose sandboxes run one at a time.
type exclusiveProfile struct {
	hosttest.Logins
	rig        *rig
	record     core.Profile
	snapshotID string
	lock       syncx.Semaphore
	// onStart runs at each start of the server, before any sandbox asks for the lock.
	onStart func()
	// shared makes the profile an ordinary one for the time being.
	shared     atomic.Bool
	loggedOut  atomic.Bool
	writeBacks atomic.Int32
}

func (p *exclusiveProfile) PrepareProfile(context.Context, core.Binding) (exclusive bool, err error) {
	return !p.shared.Load(), nil
}

func (p *exclusiveProfile) LockProfile(ctx context.Context, _ core.Binding) (unlock func(), err error) {
	return p.lock.Acquire(ctx)
}

func (p *exclusiveProfile) EnsureLoggedIn(_ context.Context, guest supervisor.Guest) (core.LoginStatus, error) {
	if p.loggedOut.Load() && !guest.SkipCheck {
		return "", core.Errorf(core.CodeLoginRequired, "the profile must log in again")
	}
	return core.LoginValid, nil
}

func (p *exclusiveProfile) WriteBack(context.Context, supervisor.Guest) error {
	p.writeBacks.Add(1)
	return nil
}

func (p *exclusiveProfile) tryCreate(spec host.Spec) (id string, err error) {
	spec.Tenant = tenant
	record, err := p.rig.Host.CreateFromLogin(p.rig.T.Context(), spec, p.snapshotID, false)
	return record.ID, err
}

func (p *exclusiveProfile) create(spec host.Spec) string {
	p.rig.T.Helper()
	id, err := p.tryCreate(spec)
	p.rig.Check(err)
	return id
}

// sleeperAndHolder makes a hibernated sandbox, and then a running one that holds the lock.
func (p *exclusiveProfile) sleeperAndHolder() (sleeper, holder string) {
	p.rig.T.Helper()
	sleeper = p.create(host.Spec{})
	p.rig.Check(hibernate(p.rig, sleeper))
	return sleeper, p.create(autosaving(time.Hour))
}

func runWithProfile(t *testing.T, test func(t *testing.T, r *rig, p *exclusiveProfile)) {
	t.Helper()
	p := &exclusiveProfile{onStart: func() {}}
	logins := func(*rig) (host.Logins, func()) {
		p.lock = syncx.NewSemaphore(1)
		p.onStart()
		return p, func() {}
	}
	runWith(t, hosttest.Options{Logins: logins}, func(t *testing.T, r *rig) {
		var err error
		p.rig = r
		p.record, err = r.Store.Profiles.Put(t.Context(), tenant, "shop", func(record *core.Profile) { record.Exclusive = true })
		r.Check(err)
		r.Check(r.Host.WithLoginSandbox(t.Context(), host.LoginSpec{Profile: p.record}, func(session *supervisor.Session) error {
			// The pin stays, in place of the generation by which a real profile keeps its snapshot.
			taken, _, err := session.SnapshotForProfile()
			p.snapshotID = taken.ID
			return err
		}))
		test(t, r, p)
	})
}

func TestAnExclusiveProfilesSandboxesRunOneAtATime(t *testing.T) {
	runWithProfile(t, func(t *testing.T, r *rig, p *exclusiveProfile) {
		sleeper, holder := p.sleeperAndHolder()
		_, err := r.Host.Fork(t.Context(), holder, host.Spec{Tenant: tenant}, 1, false)
		r.ExpectCode(err, core.CodeProfileBusy)
		woken := inBackground(func() error { return wake(r, sleeper) })

		// None of these lets the waiting sandbox in.
		r.Check(reset(r, holder, host.ResetTarget{}))
		crash(r, holder)
		r.Check(pause(r, holder))
		expectWaiting(r, woken)

		r.Check(hibernate(r, holder))
		r.Check(<-woken)
		created := inBackground(func() error {
			_, err := p.tryCreate(host.Spec{})
			return err
		})
		expectWaiting(r, created)
		r.Check(remove(r, sleeper))
		r.Check(<-created)
	})
}

func TestASandboxThatWaitsForItsProfileServesOtherRequests(t *testing.T) {
	runWithProfile(t, func(t *testing.T, r *rig, p *exclusiveProfile) {
		sleeper, holder := p.sleeperAndHolder()
		ctx, leave := context.WithCancel(t.Context())
		abandoned := inBackground(func() error { return r.Host.Sandboxes.Wake(ctx, tenant, sleeper) })
		takeSnapshot(r, sleeper, "while-waiting")
		leave()
		expectError(r, <-abandoned, context.Canceled)
		synctest.Wait()
		expectEqual(r, "supervisors", r.Host.Sandboxes.Count(), 1)

		woken := inBackground(func() error { return wake(r, sleeper) })
		r.Check(remove(r, sleeper))
		r.ExpectCode(<-woken, core.CodeSandboxEnded)
		r.Check(remove(r, holder))
		p.create(host.Spec{}) // no waiter has kept the lock
	})
}

func TestASandboxHoldsItsProfileAgainAfterARestart(t *testing.T) {
	runWithProfile(t, func(_ *testing.T, r *rig, p *exclusiveProfile) {
		sleeper, holder := p.sleeperAndHolder()
		r.Restart()
		woken := inBackground(func() error { return wake(r, sleeper) })
		expectWaiting(r, woken)
		r.Stop()
		expectError(r, <-woken, core.ErrStopping)

		r.Driver.PowerOff()
		r.Start()
		synctest.Wait()
		r.ExpectStatus(holder, core.Running)
		woken = inBackground(func() error { return wake(r, sleeper) })
		expectWaiting(r, woken)
		r.Check(remove(r, holder))
		r.Check(<-woken)
	})
}

// blockedRecovery makes a sandbox whose recovery from a power cut waits for the profile, until unlock is called.
func (p *exclusiveProfile) blockedRecovery(ttl time.Duration) (id string, unlock func()) {
	r := p.rig
	r.T.Helper()
	id = p.create(withLifecycle(core.Lifecycle{TTL: ttl}))
	r.Stop()
	r.Driver.PowerOff()
	p.onStart = func() {
		var err error
		unlock, err = p.lock.Acquire(r.T.Context())
		r.Check(err)
	}
	r.Start()
	synctest.Wait()
	r.ExpectStatus(id, core.Hibernated)
	return id, unlock
}

func TestASandboxDoesNotExpireWhileACallerWaitsForItsProfile(t *testing.T) {
	runWithProfile(t, func(_ *testing.T, r *rig, p *exclusiveProfile) {
		recovering, unlock := p.blockedRecovery(time.Minute)
		woken := inBackground(func() error { return wake(r, recovering) })
		r.Sleep(2 * time.Minute)
		unlock()
		r.Check(<-woken)
		r.ExpectStatus(recovering, core.Running)
	})
}

func TestASandboxExpiresWhileOnlyItsRecoveryWaitsForItsProfile(t *testing.T) {
	runWithProfile(t, func(_ *testing.T, r *rig, p *exclusiveProfile) {
		recovering, _ := p.blockedRecovery(time.Minute)
		r.Sleep(2 * time.Minute)
		r.ExpectStatus(recovering, core.Deleted)
	})
}

func TestAPauseFollowsARecoveryThatWaitsForItsProfile(t *testing.T) {
	runWithProfile(t, func(_ *testing.T, r *rig, p *exclusiveProfile) {
		recovering, unlock := p.blockedRecovery(time.Hour)
		paused := inBackground(func() error { return pause(r, recovering) })
		expectWaiting(r, paused)
		unlock()
		r.Check(<-paused)
		r.ExpectStatus(recovering, core.Paused)
	})
}

func TestASandboxFromBeforeItsProfileWasExclusiveWaitsOnlyForANewMachine(t *testing.T) {
	runWithProfile(t, func(t *testing.T, r *rig, p *exclusiveProfile) {
		createVolume(r, "data")
		p.shared.Store(true)
		earlier := p.create(withVolume("data"))
		p.shared.Store(false)
		holder := p.create(host.Spec{})

		r.Check(r.Host.Volumes.Update(t.Context(), tenant, "data", volumes.Change{SizeMB: 32}))
		r.ExpectStatus(holder, core.Running)
		wasReset := inBackground(func() error { return reset(r, earlier, host.ResetTarget{}) })
		expectWaiting(r, wasReset)
		r.Check(remove(r, holder))
		r.Check(<-wasReset)
	})
}

func TestASandboxWhoseLoginIsRefusedIsNotHandedOver(t *testing.T) {
	runWithProfile(t, func(t *testing.T, r *rig, p *exclusiveProfile) {
		id := p.create(host.Spec{})
		r.WriteFile(id, "note", "kept")
		r.Check(hibernate(r, id))
		p.loggedOut.Store(true)
		_, err := p.tryCreate(host.Spec{})
		r.ExpectCode(err, core.CodeLoginRequired)
		r.ExpectCode(wake(r, id), core.CodeLoginRequired)
		r.ExpectStatus(id, core.Hibernated)
		expectEqual(r, "machines", len(r.Driver.Machines()), 0)
		expectEqual(r, "the login", r.Record(id).Login, core.LoginRequired)

		r.Check(r.Host.Sandboxes.WakeWithoutLogin(t.Context(), tenant, id))
		r.ExpectFile(id, "note", "kept")
	})
}

func TestTheLoginIsWrittenBackBeforeEachStop(t *testing.T) {
	runWithProfile(t, func(_ *testing.T, r *rig, p *exclusiveProfile) {
		id := p.create(host.Spec{})
		expectWriteBack := func(what string, err error) {
			r.T.Helper()
			r.Check(err)
			expectEqual(r, "write-backs at "+what, p.writeBacks.Swap(0), 1)
		}
		expectWriteBack("a pause", errors.Join(pause(r, id), resume(r, id)))
		expectWriteBack("a hibernation", errors.Join(hibernate(r, id), wake(r, id)))
		expectWriteBack("a reset", reset(r, id, host.ResetTarget{}))
		r.Restart()
		expectWriteBack("the server's stop", wake(r, id))
		expectWriteBack("a delete", remove(r, id))
	})
}

func TestALogoutIsRenewedInTheBackgroundAndReportedOnce(t *testing.T) {
	runWithProfile(t, func(t *testing.T, r *rig, p *exclusiveProfile) {
		id := p.create(host.Spec{})
		r.Machine(id).Edit(func(guest *fake.Guest) { guest.LoggedOut = true })
		synctest.Wait()
		r.ExpectEvents(id, core.EventCreated, core.EventLoggedOut, core.EventLoginRenewed)
		for _, wantLost := range []bool{true, false} {
			outcome, err := r.Host.Sandboxes.CheckLogin(t.Context(), tenant, id)
			r.Check(err)
			expectEqual(r, "lost", outcome.Lost, wantLost)
		}
	})
}

func TestAPurgeEndsAllThatHoldsAProfilesLogin(t *testing.T) {
	runWithProfile(t, func(t *testing.T, r *rig, p *exclusiveProfile) {
		sleeper, holder := p.sleeperAndHolder()
		takeSnapshot(r, holder, "logged-in")
		unrelated := r.Create(host.Spec{})
		r.ExpectCode(reset(r, unrelated, host.ResetTarget{Snapshot: "logged-in"}), core.CodeConflict)

		r.Check(r.Host.PurgeProfile(t.Context(), p.record, "its profile was revoked"))
		r.ExpectStatus(sleeper, core.Deleted)
		r.ExpectStatus(holder, core.Deleted)
		r.ExpectStatus(unrelated, core.Running)
		if left := r.Folders("snapshots"); !slices.Equal(left, []string{p.snapshotID}) {
			t.Errorf("the snapshots are %v, want only the profile's own", left)
		}
	})
}
