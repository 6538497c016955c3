package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"cubby/client"
	"cubby/e2e/fixture"
)

func TestSnapshots(t *testing.T) {
	ctx, c := t.Context(), shared.Client
	b := create(t, c, client.CreateRequest{Template: "base", Network: allowing(shop.URL()), Env: map[string]string{"A": "parent's"}})
	const secret = "a-cookie-that-is-stored-nowhere-in-the-clear"
	b.shWithStdin("tee file > /dev/shm/file; head -c 8M /dev/urandom > /dev/shm/bulk", secret)
	first := b.snapshot("first")
	wantError(t, errorOf(c.CreateSnapshot(ctx, b.ID, client.SnapshotRequest{Name: "first"})), 409, client.CodeConflict, `named "first"`)
	b.sh("echo changed > file")
	second := b.snapshot("")
	if second.ParentID != first.ID || second.Layers != 2 || second.SizeBytes > first.SizeBytes/4 || second.TotalBytes != first.SizeBytes+second.SizeBytes {
		t.Errorf("after %+v came %+v", first, second)
	}
	wantEqual(t, "what it records", len(first.Checksum) == 64 && first.Driver == *driverName && first.VMMVersion != "" && first.CPUModel != "", true)
	for _, path := range must(filepath.Glob(filepath.Join(shared.DataDir(), "snapshots/*/*")))(t) {
		wantEqual(t, path+" can be read", strings.Contains(readFile(t, path), secret[:20]), false)
	}

	fork := create(t, c, client.CreateRequest{FromSnapshot: "first", Template: "ubuntu-24.04", Env: map[string]string{"B": "its own"}})
	wantEqual(t, "its origin", fork.FromSnapshot, first.ID)
	wantEqual(t, "it has its snapshot's policy", fork.statusFrom(shop.URL()+"/login")+fork.statusFrom(shop.CollectorURL()), "200000")
	b.delete()
	check(t, c.DeleteSnapshot(ctx, "first"))
	wantError(t, errorOf(c.GetSnapshot(ctx, first.ID)), 404, client.CodeSnapshotNotFound)
	fork.sh("rm file")
	fork.reset(client.ResetRequest{})
	wantEqual(t, "the fork, reset to a deleted snapshot", fork.sh(`cat file; echo " $A $B"`), secret+" parent's its own")
	fork.reset(client.ResetRequest{Snapshot: second.ID})
	wantEqual(t, "a snapshot whose parent has gone", fork.sh("cat file"), "changed")
	// On Firecracker its pages, which were checked as they were read, would serve the next fork too.
	fork.delete()

	other := create(t, c, onBase)
	other.sh("echo kept > file")
	check(t, c.VerifySnapshot(ctx, second.ID))
	damage(t, shared.topLayerPath(second.ID))
	for _, err := range []error{
		c.VerifySnapshot(ctx, second.ID),
		errorOf(c.CreateSandbox(ctx, client.CreateRequest{FromSnapshot: second.ID})),
		errorOf(c.Reset(ctx, other.ID, client.ResetRequest{Snapshot: second.ID})),
	} {
		wantError(t, err, 409, client.CodeSnapshotDamaged, second.ID+".layer is damaged")
	}
	wantEqual(t, "after a reset that was refused", other.sh("cat file"), "kept")
	other.delete()

	must(c.ChangeSnapshot(ctx, second.ID, client.SnapshotChange{TTLSeconds: new(1)}))(t)
	fixture.Eventually(t, "it has expired", func() bool { _, err := os.Stat(filepath.Dir(shared.topLayerPath(second.ID))); return err != nil })
	shared.requireEmpty(t)
	shared.requireNothingStored(t)
}

func TestForks(t *testing.T) {
	ctx, c := t.Context(), shared.Client
	parent := create(t, c, client.CreateRequest{Template: "base", Persistent: true, Network: allowing(shop.URL()), Metadata: map[string]string{"user": "a"}})
	check(t, errorOf(c.WriteFile(ctx, parent.ID, "/etc/cubby/after-restore.d/10-note", strings.NewReader("echo $CUBBY_RESTORE $CUBBY_SANDBOX_ID >> /workspace/hooked"), 0o755)))
	check(t, parent.write("/etc/cubby/after-restore.d/20-not-executable", ""))
	const identity = "cat /etc/machine-id /proc/sys/kernel/random/boot_id"
	own := parent.sh("echo parent > file; " + identity)

	tree := must(c.ForkTree(ctx, parent.ID, client.ForkTreeRequest{Count: 3}))(t)
	wantEqual(t, "forks that did not start", fmt.Sprint(tree.Errors), "[]")
	names := own
	var forks []box
	for _, child := range tree.Children {
		fork := deleteAtEnd(t, c, child)
		forks, names = append(forks, fork), names+"\n"+fork.sh("echo $CUBBY_SANDBOX_ID >> file; sync; "+identity)
	}
	for _, fork := range forks {
		wantEqual(t, "its own writes, and its hook", fork.sh("cat file hooked"), fmt.Sprintf("parent\n%s\nfork %[1]s", fork.ID))
		wantEqual(t, "what it inherits", fmt.Sprint(fork.Persistent, fork.Network.Allow, fork.Metadata), fmt.Sprint(false, []string{shop.URL()}, map[string]string{"user": "a", "fork_tree_id": tree.TreeID}))
		wantContains(t, "the other hook", fork.awaitEvent("hook_failed", 0).Reason, "20-not-executable", "is it executable?")
	}
	for name := range strings.FieldsSeq(names) {
		wantEqual(t, "machines that have the id "+name, strings.Count(names, name), 1)
	}

	// Of two siblings that are promoted at once, one must be left.
	var promotions sync.WaitGroup
	results := make([]client.Promotion, 2)
	for i := range results {
		promotions.Go(func() { results[i], _ = c.Promote(ctx, forks[i].ID, client.PromoteRequest{}) })
	}
	promotions.Wait()
	wantEqual(t, "siblings deleted", len(results[0].Deleted)+len(results[1].Deleted), 2)
	wantEqual(t, "sandboxes left", len(must(c.ListSandboxes(ctx))(t)), 2)
	winner := results[0].Winner + results[1].Winner
	wantError(t, errorOf(c.Promote(ctx, winner, client.PromoteRequest{})), 409, client.CodeConflict, "fork-tree")
	check(t, c.DeleteSandbox(ctx, winner))

	parent.hibernate()
	reply := shared.send(t, shared.Key, http.MethodPost, "/v1/sandboxes/"+parent.ID+"/fork", `{"network": {"allow": []}}`)
	wantContains(t, "a fork, as it is on the wire", reply.body, `"parent_id":"`+parent.ID, `"snapshot_id":"snap-`, `"children":["sb-`)
	closed := deleteAtEnd(t, c, must(c.ListSandboxes(ctx))(t)[1])
	wantEqual(t, "a fork of a hibernated sandbox, with a policy of its own", closed.sh("cat file")+closed.statusFrom(shop.URL()), "parent000")
	wantEqual(t, "the parent", parent.get().Status, "hibernated")
	wantEqual(t, "the parent keeps its identity", parent.sh(identity), own)
	wantEqual(t, "its hook", parent.sh("cat file hooked"), "parent\nwake "+parent.ID)
	parent.delete()
	closed.delete()
	shared.requireNothingStored(t)
}

func TestResettingToBeforeAHostWasContacted(t *testing.T) {
	ctx, c := t.Context(), shared.Client
	b := create(t, c, autosaving)
	b.statusFrom(shop.URL())
	b.sh("echo clean > file")
	b.autosave()
	b.statusFrom(shop.CollectorURL())
	b.sh("echo poisoned > file")
	for range 4 {
		b.hibernate()
		must(c.Wake(ctx, b.ID))(t)
	}
	points := b.savePoints()
	wantEqual(t, "three save points, and one from before a new host", len(points), 4)
	wantEqual(t, "hosts", fmt.Sprint(points[0].Hosts, points[3].Hosts), "[shop.example] [shop.example collector.example]")
	wantEqual(t, "found", must(c.ListSnapshots(ctx, client.SnapshotFilter{BeforeHost: "https://Collector.example/x"}))(t)[0].ID, points[0].ID)

	poisoned := b.fork(client.ForkRequest{})
	wantEqual(t, "a fork's hosts", len(poisoned.snapshot("").Hosts), 2)
	wantError(t, errorOf(c.Reset(ctx, poisoned.ID, client.ResetRequest{BeforeHost: "collector.example"})), 409, client.CodeConflict, "nothing from before")

	b.reset(client.ResetRequest{BeforeHost: "collector.example"})
	wantEqual(t, "after going back", b.sh("cat file"), "clean")
	shared.crash(b)
	wantEqual(t, "a crash does not bring the poison back", b.sh("cat file"), "clean")
	b.reset(client.ResetRequest{BeforeHost: "example"})
	wantEqual(t, "before any host", b.sh("ls"), "")
}

func TestADamagedSavePointFallsBack(t *testing.T) {
	b := create(t, shared.Client, autosaving)
	for _, text := range []string{"oldest", "older", "newest"} {
		b.sh("echo " + text + " > file")
		b.hibernate()
	}
	points := b.savePoints()
	wantError(t, b.c.DeleteSnapshot(t.Context(), points[2].ID), 409, client.CodeConflict, "is hibernated in")
	check(t, os.Remove(shared.topLayerPath(points[2].ID)))
	wantEqual(t, "after a wake", b.sh("cat file"), "older")
	wantContains(t, "the damage", b.events("damaged")[0].Reason, points[2].ID+".layer is missing")
	wantEqual(t, "the recovery", b.events("recovered")[0].SnapshotID, points[1].ID)

	// With no intact save point, the sandbox stays hibernated, and nothing is deleted.
	b.hibernate()
	hidden := t.TempDir() + "/snapshots"
	check(t, os.Rename(filepath.Join(shared.DataDir(), "snapshots"), hidden))
	wantError(t, b.write("file", "x"), 409, client.CodeSnapshotDamaged, "no older save point")
	check(t, os.Rename(hidden, filepath.Join(shared.DataDir(), "snapshots")))
	wantEqual(t, "with the files back", b.sh("cat file"), "older")
}
