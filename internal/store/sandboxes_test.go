package store

import (
	"errors"
	"reflect"
	"slices"
	"testing"
	"time"

	"cubby/internal/sandbox"
)

func TestSandboxIsReadAsWritten(t *testing.T) {
	s, _ := open(t)
	// No list is the whole internet, and an empty one is nothing.
	for id, allow := range map[string][]string{"open": nil, "closed": {}, "some": {"example.com"}} {
		want := sandbox.Sandbox{
			ID: id, Tenant: "a", Status: sandbox.Creating, Failure: "f", Template: "t", GenerationID: "g",
			Size: sandbox.Size{CPU: 1, MemoryMB: 2, DiskMB: 3}, Driver: "d", Isolation: sandbox.KVM, AgentToken: "token",
			Lifecycle: sandbox.Lifecycle{TTL: time.Second, MaxLifetime: time.Hour, Persistent: true, Reason: "r", HibernateAfter: 2 * time.Second, Autosave: 3 * time.Second},
			Network:   sandbox.Network{Allow: allow, Deny: []string{"example.org"}}, Metadata: map[string]string{"k": "€\x00"},
			CreatedAt: time.UnixMilli(1234).UTC(), BootTime: time.Millisecond,
			Platform: sandbox.Platform{Driver: "d", VMM: "v", CPU: "c"}, SealedEnv: []byte{0, 255}, TreeID: "tree", BaselineID: "b", HeadID: "h", Saved: true, Cold: true,
			Origin: sandbox.Origin{Template: "ot", GenerationID: "og", SnapshotID: "os"}, AwakeBefore: time.Minute, ComeBackAs: sandbox.Paused,
			SavedAt: time.UnixMilli(1).UTC(), StartedAt: time.UnixMilli(2).UTC(), StoppedAt: time.UnixMilli(3).UTC(),
		}
		check(t, s.AddSandbox(t.Context(), want))
		if got := must(s.Sandbox(t.Context(), "a", id)); !reflect.DeepEqual(got, want) {
			t.Errorf("got %#v", got)
		}
	}
}

func TestOnlyLegalTransitionsAreWritten(t *testing.T) {
	s, _ := open(t)
	ctx := t.Context()
	legal := []string{"creating>running", "creating>stopping", "running>stopping", "running>paused", "running>hibernated", "paused>running",
		"paused>hibernated", "paused>stopping", "hibernated>running", "hibernated>stopping", "stopping>failed", "stopping>deleted", "failed>deleted"}
	statuses := []sandbox.Status{sandbox.Creating, sandbox.Running, sandbox.Paused, sandbox.Hibernated, sandbox.Stopping, sandbox.Failed, sandbox.Deleted}
	for _, from := range statuses {
		for _, to := range statuses {
			id := string(from + ">" + to)
			check(t, s.AddSandbox(ctx, sandbox.Sandbox{ID: id, Tenant: "a", Status: from}))
			err := s.Apply(ctx, Change{From: from, Sandbox: sandbox.Sandbox{ID: id, Status: to}, Events: make([]sandbox.Event, 2)})
			status, events := must(s.Sandbox(ctx, "a", id)).Status, len(must(s.Events(ctx, id, 0)))
			made := err == nil && status == to && events == 2
			refused := sandbox.CodeOf(err) == sandbox.CodeConflict && status == from && events == 0
			if want := from == to || slices.Contains(legal, id); made != want || refused == want {
				t.Errorf("%s: %s with %d events, %v", id, status, events, err)
			}
			if err := s.Apply(ctx, Change{From: "stale", Sandbox: sandbox.Sandbox{ID: id, Status: "stale"}}); sandbox.CodeOf(err) != sandbox.CodeConflict {
				t.Errorf("%s: a change from a status that it does not have gave %v", id, err)
			}
		}
	}
}

func TestTenantSeesOnlyItsOwn(t *testing.T) {
	s, _ := open(t)
	ctx := t.Context()
	check(t, s.AddSandbox(ctx, sandbox.Sandbox{ID: "sb", Tenant: "a", Status: sandbox.Running}))
	check(t, s.PutTemplate(ctx, sandbox.Template{Tenant: "a", Name: "t", Base: "a's"}, nil))
	_, sandboxErr := s.Sandbox(ctx, "b", "sb")
	_, templateErr := s.Template(ctx, "b", "t")
	for _, err := range []error{sandboxErr, templateErr, s.DeleteTemplate(ctx, "b", "t")} {
		if !errors.Is(err, ErrNotFound) {
			t.Error(err)
		}
	}
	if len(must(s.Sandboxes(ctx, "b")))+len(must(s.Templates(ctx, "b"))) > 0 || len(must(s.Sandboxes(ctx, "a"))) != 1 {
		t.Error("the lists are not each tenant's own")
	}
	check(t, s.PutTemplate(ctx, sandbox.Template{Tenant: "b", Name: "t", Base: "b's"}, nil))
	if got := must(s.Template(ctx, "a", "t")); got.Base != "a's" {
		t.Errorf("got %+v", got)
	}
}

func TestGenerationAndRecordLastAsLongAsTheSandbox(t *testing.T) {
	s, _ := open(t)
	ctx := t.Context()
	record := sandbox.Sandbox{ID: "sb", Tenant: "a", Status: sandbox.Stopping, GenerationID: "old"}
	check(t, s.AddSandbox(ctx, record))
	for _, id := range []string{"old", "new"} {
		check(t, s.PutTemplate(ctx, sandbox.Template{Tenant: "a", Name: "t", GenerationID: id}, &sandbox.Generation{ID: id, ImageID: id + "-image"}))
	}
	check(t, s.ForgetSandboxes(ctx, time.Now().Add(time.Hour)))
	if len(must(s.UnusedGenerations(ctx))) > 0 || len(must(s.AwakeSandboxes(ctx))) != 1 || !slices.Contains(must(s.FolderIDs(ctx)), "old-image") {
		t.Fatal("a sandbox that has not ended lost its record, generation or image")
	}
	record.Status = sandbox.Deleted
	check(t, s.Apply(ctx, Change{From: sandbox.Stopping, Sandbox: record, Events: []sandbox.Event{{Type: sandbox.EventDeleted}}}))
	if unused := must(s.UnusedGenerations(ctx)); len(unused) != 1 || unused[0].ID != "old" || len(must(s.Sandboxes(ctx, "a"))) > 0 {
		t.Errorf("after its end it is listed, or these are unused: %v", unused)
	}
	for _, step := range []struct {
		before time.Duration
		events int
	}{{-time.Hour, 1}, {time.Hour, 0}} {
		check(t, s.ForgetSandboxes(ctx, time.Now().Add(step.before)))
		if events := must(s.Events(ctx, "sb", 0)); len(events) != step.events {
			t.Errorf("%+v leaves %v", step, events)
		}
	}
}
