package store

import (
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"cubby/internal/core"
)

// openFleet returns the stores of the hosts one, whose lease has ended, and two.
func openFleet(t *testing.T) (one, two *Store) {
	if postgres == nil {
		t.Skip("a fleet needs PostgreSQL")
	}
	one, address := open(t)
	two = must(openAt(t, address))
	t.Cleanup(func() { check(t, two.Close()) })
	check(t, one.Hosts.Join(t.Context(), core.Host{Name: "one"}, "folder", -time.Second))
	check(t, two.Hosts.Join(t.Context(), core.Host{Name: "two"}, "folder", time.Hour))
	return one, two
}

func TestALostHostWritesNothingAndKeepsNoLock(t *testing.T) {
	one, two := openFleet(t)
	ctx, record := t.Context(), core.Sandbox{ID: "sb", Tenant: "a", Status: core.Running, Lifecycle: core.Lifecycle{Autosave: time.Second}}
	check(t, errors.Join(one.Sandboxes.Add(ctx, record), one.Locks.Acquire(ctx, "lock", "1"), one.Volumes.Add(ctx, core.Volume{ID: "vol", Tenant: "a"})))
	volume := must(two.Volumes.ByID(ctx, "vol"))
	for what, err := range map[string]error{"its volume": two.Owners.TakeVolume(ctx, volume), "a host with a lease": one.Hosts.MarkLost(ctx, "two")} {
		if !errors.Is(err, ErrConflict) {
			t.Errorf("taking %s: %v", what, err)
		}
	}
	if err := two.Locks.Acquire(ctx, "lock", "2"); !errors.Is(err, ErrLocked) {
		t.Errorf("taking its lock: %v", err)
	}
	if err := two.Sandboxes.Apply(ctx, Change{From: core.Running, Sandbox: record}); core.CodeOf(err) != core.CodeConflict {
		t.Errorf("changing its sandbox: %v", err)
	}

	check(t, two.Hosts.MarkLost(ctx, "one"))
	for what, err := range map[string]error{"a renewal": one.Hosts.RenewLease(ctx, time.Hour, core.HostReport{}), "a volume's copy": one.Uploads.SetVolumeArchive(ctx, volume, "late", 1)} {
		if !errors.Is(err, ErrFenced) {
			t.Errorf("%s: %v", what, err)
		}
	}
	check(t, errors.Join(two.Locks.Acquire(ctx, "lock", "2"), two.Owners.TakeVolume(ctx, volume), two.Owners.AssignSandbox(ctx, must(two.Owners.Orphans(ctx))[0].ID, "two")))
}

func TestAQuotaHoldsOverHostsThatRace(t *testing.T) {
	one, two := openFleet(t)
	check(t, one.Tenants.Put(t.Context(), core.Tenant{Name: "a", Quota: core.Quota{MaxSandboxes: 3}}))
	var added atomic.Int32
	var adding sync.WaitGroup
	for i := range 16 {
		adding.Go(func() {
			err := []*Store{one, two}[i%2].Sandboxes.Add(t.Context(), core.Sandbox{ID: fmt.Sprint(i), Tenant: "a", Status: core.Creating})
			if err == nil {
				added.Add(1)
			} else if core.CodeOf(err) != core.CodeQuotaExceeded {
				t.Error(err)
			}
		})
	}
	if adding.Wait(); added.Load() != 3 {
		t.Errorf("%d were added", added.Load())
	}
}

func TestIdenticalNoticesAreMerged(t *testing.T) {
	one, two := openFleet(t)
	ctx := t.Context()
	give := func(subject string) { check(t, one.Notices.Add(ctx, []string{"one", "two"}, "kind", subject)) }
	for _, subject := range []string{"a", "b", "a", "a"} {
		give(subject)
	}
	read := must(two.Notices.List(ctx))
	give("a")
	for _, notice := range read {
		check(t, two.Notices.Delete(ctx, notice))
	}
	if left := must(two.Notices.List(ctx)); len(read) != 2 || len(left) != 1 || left[0].Subject != "a" || len(must(one.Notices.List(ctx))) != 2 {
		t.Errorf("read %v, and then %v", read, left)
	}
}

func TestAPinnedProfileStartsOnlyOnItsHost(t *testing.T) {
	one, two := openFleet(t)
	ctx := t.Context()
	p := must(one.Profiles.Put(ctx, "a", "shop", func(p *core.Profile) { p.Exclusive = true }))
	record := core.Sandbox{ID: "sb", Tenant: "a", Status: core.Creating, Binding: core.Binding{ProfileID: p.ID}}
	// The first is drained while a create of its own waits.
	must(one.Owners.PinProfile(ctx, p.ID))
	check(t, one.Owners.ReleaseHibernated(ctx))
	must(two.Owners.PinProfile(ctx, p.ID))
	if err := one.Sandboxes.Add(ctx, record); core.CodeOf(err) != core.CodeNotReady {
		t.Errorf("on the host that it has left: %v", err)
	}
	check(t, two.Sandboxes.Add(ctx, record))
}

func TestAReaderIsPlacedWithItsVolumesOtherReaders(t *testing.T) {
	one, two := openFleet(t)
	ctx := t.Context()
	reader := func(id string, status core.Status) core.Sandbox {
		return core.Sandbox{ID: id, Tenant: "a", Status: status, CleanSinceSnapshot: status == core.Hibernated, Volumes: []core.Attachment{{VolumeID: "vol", ReadOnly: true}}}
	}
	check(t, errors.Join(two.Volumes.Add(ctx, core.Volume{ID: "vol", Tenant: "a"}), one.Sandboxes.Add(ctx, reader("asleep", core.Hibernated)), two.Sandboxes.Add(ctx, reader("awake", core.Running))))
	if host := must(one.Owners.SharedVolumeHost(ctx, "asleep")); host != "two" {
		t.Errorf("beside one that runs: %q", host)
	}
	if host, err := one.Owners.SharedVolumeHost(ctx, "awake"); !errors.Is(err, ErrNotFound) {
		t.Errorf("beside one that sleeps: %q, %v", host, err)
	}
}

func TestImportCopiesEveryTable(t *testing.T) {
	if postgres == nil {
		t.Skip("a fleet needs PostgreSQL")
	}
	ctx := t.Context()
	from, to := must(Open(ctx, filepath.Join(t.TempDir(), "db"))), must(openAt(t, must(postgres.NewDatabase())))
	defer func() { check(t, errors.Join(from.Close(), to.Close())) }()
	tables := must(list[string](ctx, from.reader(), "SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY name"))
	left := slices.DeleteFunc(tables, func(name string) bool { return slices.Contains(importedTables, name) })
	if want := []string{"bakes", "claims", "commits", "goose_db_version", "hosts", "notices", "sqlite_sequence"}; !slices.Equal(left, want) {
		t.Errorf("these would be left behind: %v", left)
	}
	record := core.Sandbox{ID: "sb", Tenant: "a", Status: core.Running, CleanSinceSnapshot: true, SealedEnv: []byte{0, 255}}
	check(t, errors.Join(from.Tenants.Put(ctx, core.Tenant{Name: "a"}), from.Sandboxes.Add(ctx, record),
		from.Sandboxes.Apply(ctx, Change{From: core.Running, Sandbox: record, Taken: &core.Snapshot{ID: "old", Tenant: "a"}})))
	for range 2 {
		check(t, to.Import(ctx, from, "first"))
	}
	if record.Host = "first"; !reflect.DeepEqual(must(to.Sandboxes.Get(ctx, "a", "sb")), record) {
		t.Errorf("got %+v", must(to.Sandboxes.Get(ctx, "a", "sb")))
	}
	check(t, to.Hosts.Join(ctx, core.Host{Name: "first"}, "folder", time.Hour))
	check(t, to.Sandboxes.Apply(ctx, Change{From: core.Running, Sandbox: record, Taken: &core.Snapshot{ID: "new", Tenant: "a"}}))
	if got := must(to.Snapshots.List(ctx, "a", "")); len(got) != 2 || got[1].ID != "new" {
		t.Errorf("got %+v", got)
	}
	if to.Import(ctx, from, "first") == nil {
		t.Error("a fleet that has run was overwritten")
	}
}

func TestAPausedSandboxOfALostHostIsNotRecoveredAutomatically(t *testing.T) {
	one, two := openFleet(t)
	ctx := t.Context()
	record := core.Sandbox{ID: "sb", Tenant: "a", Status: core.Paused, Lifecycle: core.Lifecycle{Autosave: time.Second}}
	check(t, errors.Join(one.Sandboxes.Add(ctx, record), two.Hosts.MarkLost(ctx, "one")))
	if !must(two.Sandboxes.Locate(ctx, "sb")).IsPaused() || len(must(two.Owners.Orphans(ctx))) != 0 {
		t.Error("it is not paused, or waits for a host")
	}
	check(t, two.Owners.AssignSandbox(ctx, "sb", "two"))
	if len(must(two.Sandboxes.Interrupted(ctx))) != 0 || len(must(two.Owners.ActiveHosts(ctx, "a", ""))) != 0 {
		t.Error("it counts as one that is about to start")
	}
}
