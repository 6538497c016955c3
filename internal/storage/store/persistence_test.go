package store

import (
	"errors"
	"fmt"
	"reflect"
	"testing"
	"time"

	"cubby/internal/core"
)

func running(t *testing.T, s *Store, record core.Sandbox) core.Sandbox {
	t.Helper()
	record.Tenant, record.Status = "a", core.Running
	check(t, s.Sandboxes.Add(t.Context(), record))
	return record
}

func end(t *testing.T, s *Store, record core.Sandbox, as core.Status) {
	t.Helper()
	for _, next := range []core.Status{core.Stopping, as} {
		from := record.Status
		record.Status = next
		check(t, s.Sandboxes.Apply(t.Context(), Change{From: from, Sandbox: record}))
	}
}

func addSnapshotOf(t *testing.T, s *Store, of core.Sandbox, taken core.Snapshot) error {
	taken.Tenant, taken.SandboxID = of.Tenant, of.ID
	return s.Sandboxes.Apply(t.Context(), Change{From: of.Status, Sandbox: of, Taken: &taken})
}

func TestSnapshotIsReadAsWritten(t *testing.T) {
	s, _ := open(t)
	want := core.Snapshot{
		ID: "snap", Tenant: "a", Name: "n", Kind: core.ManualSnapshot, Reason: "r", SandboxID: "sb", ParentID: "p", Template: "t", GenerationID: "g",
		Platform: core.Platform{Driver: "d", VMM: "v", CPU: "c"}, AgentToken: "token", Network: core.Network{Allow: []string{}}, SealedEnv: []byte{0, 255},
		Volumes: []core.SavedVolume{{Attachment: core.Attachment{VolumeID: "i", Name: "v", MountPath: "/m", ReadOnly: true}, Stamp: 1<<62 + 1, SizeMB: 2, Included: true}},
		Hosts:   []string{"h"}, Layers: []core.Layer{{Name: "l", Bytes: 3}}, Checksum: "sum", Pause: time.Second, MemoryBytes: 4, DiskBytes: 5,
		CreatedAt: time.UnixMilli(1).UTC(), LastUsedAt: time.UnixMilli(2).UTC(),
	}
	check(t, addSnapshotOf(t, s, running(t, s, core.Sandbox{ID: "sb"}), want))
	for _, key := range []string{"snap", "n"} {
		if got := must(s.Snapshots.Get(t.Context(), "a", key)); !reflect.DeepEqual(got, want) {
			t.Errorf("got %#v", got)
		}
	}
	if _, err := s.Snapshots.Get(t.Context(), "b", "snap"); !errors.Is(err, ErrNotFound) {
		t.Errorf("another tenant got %v", err)
	}
}

func TestASnapshotLastsWhileItIsKeptOrNeeded(t *testing.T) {
	s, _ := open(t)
	ctx := t.Context()
	wantUnused := func(when, want string) {
		t.Helper()
		unused := must(s.Snapshots.Unused(ctx))
		if fmt.Sprint(unused) != want {
			t.Errorf("%s, %v are unused, want %s", when, unused, want)
		}
		for _, id := range unused {
			check(t, s.Snapshots.DeleteUnused(ctx, id))
		}
	}
	source := running(t, s, core.Sandbox{ID: "source"})
	for id, kind := range map[string]core.SnapshotKind{"manual": core.ManualSnapshot, "forked": core.ForkSnapshot, "point": core.SavePoint, "kept": core.SavePoint} {
		check(t, addSnapshotOf(t, s, source, core.Snapshot{ID: id, Name: map[string]string{"manual": "name"}[id], Kind: kind, GenerationID: "g"}))
	}
	check(t, s.Templates.Put(ctx, core.Template{}, &core.Generation{ID: "g"}))
	fork := running(t, s, core.Sandbox{ID: "fork", Origin: core.Origin{SnapshotID: "forked"}, BaselineID: "manual"})
	if err := s.Snapshots.MakeManual(ctx, core.Snapshot{ID: "kept", Name: "name"}); core.CodeOf(err) != core.CodeConflict {
		t.Errorf("a second snapshot of one name gave %v", err)
	}
	check(t, s.Snapshots.Release(ctx, "manual"))
	check(t, s.Snapshots.MakeManual(ctx, core.Snapshot{ID: "kept", Name: "name", ExpiresAt: time.UnixMilli(5)}))
	end(t, s, source, core.Failed)
	wantUnused("with a fork, and a failed source", "[]")
	check(t, s.Sandboxes.Forget(ctx, time.Now().Add(time.Hour)))
	wantUnused("once the source is forgotten", "[point]")
	end(t, s, fork, core.Deleted)
	wantUnused("once the fork has ended", "[forked manual]")
	if len(must(s.Templates.UnusedGenerations(ctx))) > 0 {
		t.Error("a snapshot has lost its generation")
	}
	check(t, s.Snapshots.ReleaseExpired(ctx, time.UnixMilli(5)))
	wantUnused("once its time is up", "[kept]")
}

func TestAVolumeHasOneWriterOrOnlyReaders(t *testing.T) {
	for _, test := range []struct{ firstReads, secondReads, allowed bool }{{true, true, true}, {true, false, false}, {false, true, false}, {false, false, false}} {
		s, _ := open(t)
		check(t, s.Volumes.Add(t.Context(), core.Volume{ID: "v", Tenant: "a", Name: "v"}))
		first := running(t, s, core.Sandbox{ID: "first", Volumes: []core.Attachment{{VolumeID: "v", ReadOnly: test.firstReads}}})
		second := core.Sandbox{ID: "second", Tenant: "a", Volumes: []core.Attachment{{VolumeID: "v", ReadOnly: test.secondReads}}}
		if err := s.Sandboxes.Add(t.Context(), second); (err == nil) != test.allowed || s.Volumes.Delete(t.Context(), "v") == nil {
			t.Errorf("%+v: %v, or the volume could be deleted", test, err)
		}
		if end(t, s, first, core.Failed); !test.allowed {
			check(t, s.Sandboxes.Add(t.Context(), second))
		}
	}
}

func TestOnlyTheNewestEventsAreKept(t *testing.T) {
	s, _ := open(t)
	record := running(t, s, core.Sandbox{ID: "sb"})
	check(t, s.Sandboxes.Apply(t.Context(), Change{From: record.Status, Sandbox: record, Events: make([]core.Event, MaxEvents+5)}))
	if events := must(s.Events.List(t.Context(), "sb", 0)); len(events) != MaxEvents || events[0].Number != 5 || len(must(s.Events.List(t.Context(), "sb", MaxEvents+4))) != 1 {
		t.Errorf("%d are kept, from number %d", len(events), events[0].Number)
	}
}
