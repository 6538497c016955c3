package client

import (
	"errors"
	"io"
	"net/http"
	"testing"
)

func TestPersistenceRoutes(t *testing.T) {
	c, expect := serveRoutes(t)
	ctx := t.Context()
	expect("POST /v1/sandboxes/s/pause", c.Pause(ctx, "s"))
	expect("POST /v1/sandboxes/s/resume", c.Resume(ctx, "s"))
	expect(`POST /v1/sandboxes/s/hibernate {"reason":"r"}`, errOf(c.Hibernate(ctx, "s", HibernateRequest{Reason: "r"})))
	expect("POST /v1/sandboxes/s/wake", errOf(c.Wake(ctx, "s")))
	expect("POST /v1/sandboxes/s/reset {}", errOf(c.Reset(ctx, "s", ResetRequest{})))
	expect("GET /v1/persisted", errOf(c.ListPersisted(ctx)))

	expect(`POST /v1/sandboxes/s/snapshots {"name":"n"}`, errOf(c.CreateSnapshot(ctx, "s", SnapshotRequest{Name: "n"})))
	expect("GET /v1/snapshots", errOf(c.ListSnapshots(ctx, SnapshotFilter{})))
	expect("GET /v1/snapshots?before_host=h&sandbox_id=s", errOf(c.ListSnapshots(ctx, SnapshotFilter{SandboxID: "s", BeforeHost: "h"})))
	expect("GET /v1/snapshots/n", errOf(c.GetSnapshot(ctx, "n")))
	expect(`PATCH /v1/snapshots/n {"ttl_seconds":0}`, errOf(c.ChangeSnapshot(ctx, "n", SnapshotChange{TTLSeconds: new(0)})))
	expect("POST /v1/snapshots/n/verify", c.VerifySnapshot(ctx, "n"))
	expect("DELETE /v1/snapshots/n", c.DeleteSnapshot(ctx, "n"))

	tree := ForkTreeRequest{Count: 2, ForkRequest: ForkRequest{TTLSeconds: 9}}
	expect("POST /v1/sandboxes/s/fork {}", errOf(c.Fork(ctx, "s", ForkRequest{})))
	expect(`POST /v1/sandboxes/s/fork-tree {"count":2,"ttl_seconds":9}`, errOf(c.ForkTree(ctx, "s", tree)))
	expect(`POST /v1/snapshots/n/fork-tree {"count":2,"ttl_seconds":9}`, errOf(c.ForkSnapshot(ctx, "n", tree)))
	expect(`POST /v1/sandboxes/s/promote {"cleanup_siblings":false}`, errOf(c.Promote(ctx, "s", PromoteRequest{CleanupSiblings: new(false)})))

	expect(`POST /v1/volumes {"name":"v"}`, errOf(c.CreateVolume(ctx, VolumeRequest{Name: "v"})))
	expect("GET /v1/volumes", errOf(c.ListVolumes(ctx)))
	expect("GET /v1/volumes/v", errOf(c.GetVolume(ctx, "v")))
	expect(`PATCH /v1/volumes/v {"keep":true}`, errOf(c.ChangeVolume(ctx, "v", VolumeChange{Keep: true})))
	expect(`POST /v1/volumes/v/clone {"name":"w"}`, errOf(c.CloneVolume(ctx, "v", VolumeCloneRequest{Name: "w"})))
	expect("POST /v1/volumes/v/reset", errOf(c.ResetVolume(ctx, "v")))
	expect("DELETE /v1/volumes/v", c.DeleteVolume(ctx, "v"))
}

func TestCutExportIsAnError(t *testing.T) {
	c := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		say(w, "half")
		panic(http.ErrAbortHandler)
	})
	archive, err := c.ExportVolume(t.Context(), "v")
	must(t, err)
	defer discard(archive)
	if _, err := io.ReadAll(archive); !errors.Is(err, ErrStreamCut) {
		t.Fatalf("got %v", err)
	}
}
