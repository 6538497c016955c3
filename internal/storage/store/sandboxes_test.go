package store

import (
	"errors"
	"reflect"
	"slices"
	"testing"
	"time"

	"cubby/internal/core"
)

func TestSandboxIsReadAsWritten(t *testing.T) {
	s, _ := open(t)
	// No list is the whole internet, and an empty one is nothing.
	for id, allow := range map[string][]string{"open": nil, "closed": {}, "some": {"example.com"}} {
		want := core.Sandbox{
			ID: id, Tenant: "a", Status: core.Creating, Failure: "f", Template: "t", GenerationID: "g",
			Size: core.Size{CPU: 1, MemoryMB: 2, DiskMB: 3}, Driver: "d", Isolation: core.KVM, AgentToken: "token",
			Lifecycle: core.Lifecycle{TTL: time.Second, MaxLifetime: time.Hour, Persistent: true, Reason: "r", HibernateAfter: 2 * time.Second, Autosave: 3 * time.Second},
			Network:   core.Network{Allow: allow, Deny: []string{"example.org"}}, Metadata: map[string]string{"k": "€\x00"},
			CreatedAt: time.UnixMilli(1234).UTC(), BootTime: time.Millisecond,
			Platform: core.Platform{Driver: "d", VMM: "v", CPU: "c"}, SealedEnv: []byte{0, 255}, TreeID: "tree", BaselineID: "b", HeadID: "h", CleanSinceSnapshot: true, Cold: true,
			Origin: core.Origin{Template: "ot", GenerationID: "og", SnapshotID: "os"}, AwakeBefore: time.Minute, RecoverTo: core.Paused,
			SavedAt: time.UnixMilli(1).UTC(), StartedAt: time.UnixMilli(2).UTC(), StoppedAt: time.UnixMilli(3).UTC(),
		}
		check(t, s.Sandboxes.Add(t.Context(), want))
		if got := must(s.Sandboxes.Get(t.Context(), "a", id)); !reflect.DeepEqual(got, want) {
			t.Errorf("got %#v", got)
		}
	}
}

func TestOnlyLegalTransitionsAreWritten(t *testing.T) {
	s, _ := open(t)
	ctx := t.Context()
	legal := []string{"creating>running", "creating>stopping", "running>stopping", "running>paused", "running>hibernated", "paused>running",
		"paused>hibernated", "paused>stopping", "hibernated>running", "hibernated>stopping", "stopping>failed", "stopping>deleted", "failed>deleted"}
	statuses := []core.Status{core.Creating, core.Running, core.Paused, core.Hibernated, core.Stopping, core.Failed, core.Deleted}
	for _, from := range statuses {
		for _, to := range statuses {
			id := string(from + ">" + to)
			check(t, s.Sandboxes.Add(ctx, core.Sandbox{ID: id, Tenant: "a", Status: from}))
			err := s.Sandboxes.Apply(ctx, Change{From: from, Sandbox: core.Sandbox{ID: id, Status: to}, Events: make([]core.Event, 2)})
			status, events := must(s.Sandboxes.Get(ctx, "a", id)).Status, len(must(s.Events.List(ctx, id, 0)))
			made := err == nil && status == to && events == 2
			refused := core.CodeOf(err) == core.CodeConflict && status == from && events == 0
			if want := from == to || slices.Contains(legal, id); made != want || refused == want {
				t.Errorf("%s: %s with %d events, %v", id, status, events, err)
			}
			if err := s.Sandboxes.Apply(ctx, Change{From: "stale", Sandbox: core.Sandbox{ID: id, Status: "stale"}}); core.CodeOf(err) != core.CodeConflict {
				t.Errorf("%s: a change from a status that it does not have gave %v", id, err)
			}
		}
	}
}

func TestTenantSeesOnlyItsOwn(t *testing.T) {
	s, _ := open(t)
	ctx := t.Context()
	check(t, s.Sandboxes.Add(ctx, core.Sandbox{ID: "sb", Tenant: "a", Status: core.Running}))
	check(t, s.Templates.Put(ctx, core.Template{Tenant: "a", Name: "t", Base: "a's"}, nil))
	_, sandboxErr := s.Sandboxes.Get(ctx, "b", "sb")
	_, templateErr := s.Templates.Get(ctx, "b", "t")
	for _, err := range []error{sandboxErr, templateErr, s.Templates.Delete(ctx, "b", "t")} {
		if !errors.Is(err, ErrNotFound) {
			t.Error(err)
		}
	}
	if len(must(s.Sandboxes.List(ctx, "b")))+len(must(s.Templates.List(ctx, "b"))) > 0 || len(must(s.Sandboxes.List(ctx, "a"))) != 1 {
		t.Error("the lists are not each tenant's own")
	}
	check(t, s.Templates.Put(ctx, core.Template{Tenant: "b", Name: "t", Base: "b's"}, nil))
	if got := must(s.Templates.Get(ctx, "a", "t")); got.Base != "a's" {
		t.Errorf("got %+v", got)
	}
}

func TestGenerationAndRecordLastAsLongAsTheSandbox(t *testing.T) {
	s, _ := open(t)
	ctx := t.Context()
	record := core.Sandbox{ID: "sb", Tenant: "a", Status: core.Stopping, GenerationID: "old"}
	check(t, s.Sandboxes.Add(ctx, record))
	for _, id := range []string{"old", "new"} {
		check(t, s.Templates.Put(ctx, core.Template{Tenant: "a", Name: "t", GenerationID: id}, &core.Generation{ID: id, ImageID: id + "-image"}))
	}
	check(t, s.Sandboxes.Forget(ctx, time.Now().Add(time.Hour)))
	if len(must(s.Templates.UnusedGenerations(ctx))) > 0 || len(must(s.Sandboxes.Awake(ctx))) != 1 || !slices.Contains(must(s.Templates.FolderIDs(ctx)), "old-image") {
		t.Fatal("a sandbox that has not ended lost its record, generation or image")
	}
	record.Status = core.Deleted
	check(t, s.Sandboxes.Apply(ctx, Change{From: core.Stopping, Sandbox: record, Events: []core.Event{{Type: core.EventDeleted}}}))
	if unused := must(s.Templates.UnusedGenerations(ctx)); len(unused) != 1 || unused[0].ID != "old" || len(must(s.Sandboxes.List(ctx, "a"))) > 0 {
		t.Errorf("after its end it is listed, or these are unused: %v", unused)
	}
	for _, step := range []struct {
		before time.Duration
		events int
	}{{-time.Hour, 1}, {time.Hour, 0}} {
		check(t, s.Sandboxes.Forget(ctx, time.Now().Add(step.before)))
		if events := must(s.Events.List(ctx, "sb", 0)); len(events) != step.events {
			t.Errorf("%+v leaves %v", step, events)
		}
	}
}
