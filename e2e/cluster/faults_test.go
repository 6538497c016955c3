package cluster

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"

	"cubby/client"
	"cubby/e2e/fixture"
)

func TestAHostIsKilled(t *testing.T) {
	logOnFailure(t, a, b, c)
	request := persistentOn("a")
	hibernated, disposable := create(t, b, request), create(t, b, client.CreateRequest{Host: "a"})
	request.AutosaveSeconds, request.Volumes = 3, newVolume(t, a, "outlasting")
	saving := create(t, b, request)
	hibernated.mark("hibernated")
	hibernated.hibernate()
	saving.mark("saved")
	saving.sh("echo kept > /data/file")
	hibernated.awaitDurable()
	saving.awaitDurable()

	powerOff(t, a)
	wantEqual(t, "its record, meanwhile", hibernated.get().Status, "hibernated")
	saving.await("running", "a")
	wantEqual(t, "one that autosaves", saving.sh("echo $(cat mark /data/file)"), "saved kept")
	wantContains(t, "its events", saving.eventLog(), "crashed: its host, a, was lost\nrecovered: ")
	wantEqual(t, "the hibernated sandbox", hibernated.marks(), "hibernated hibernated")
	wantEqual(t, "a disposable one", disposable.get().Status+": "+disposable.get().Failure, "failed: its host, a, was lost")
	wantContains(t, "its events", disposable.eventLog(), "lost: ")
	check(t, c.Client.DeleteSandbox(t.Context(), disposable.ID))
	wantEqual(t, "the host", loadOf(t, c, "a").Status, "lost")

	check(t, c.Client.ForgetHost(t.Context(), "a"))
	check(t, a.Start())
	wantEqual(t, "when it is back", create(t, b, client.CreateRequest{Host: "a"}).sh("echo works"), "works")
	wantEqual(t, "through it", saving.via(a).sh("cat /data/file"), "kept")
}

func TestAHostIsCutOffFromTheDatabase(t *testing.T) {
	logOnFailure(t, a, b, c)
	// The site stays in its reach, so it is only the lease that stops its guest.
	web, request := newSite(t, nil), persistentOn("a")
	request.AutosaveSeconds, request.Network = 3, web.network()
	x := create(t, b, request)
	x.callRepeatedly(web)
	x.awaitDurable()

	_, port, _ := strings.Cut(strings.Split(qemuFleet.Database, "/")[2], ":")
	route := func(verb string) {
		check(t, a.Namespace.Command("ip", "rule", verb, "dport", port, "ipproto", "tcp", "blackhole").Run())
	}
	route("add")
	x.await("running", "a")
	fixture.Eventually(t, "it calls from its new host", func() bool { return len(web.calledFrom()) > 1 })
	wantEqual(t, "machines that the old host still has", len(fixture.ProcessesIn(a.MachineDir(x.ID))) > 0, true)
	wantContains(t, "its readiness", a.Client.Ready(t.Context()), "its lease has ended")
	route("del")
	awaitStatus(t, b, "a", "up")
	wantEqual(t, "machines that it has once it is back", len(fixture.ProcessesIn(a.MachineDir(x.ID))), 0)
	// There is one run of calls from each host: the old copy made no call after the new copy's first.
	if from := web.calledFrom(); len(from) != 2 || from[0] != a.Namespace.Address {
		t.Errorf("the site was called from %v", from)
	}
}

func TestAHostIsDrained(t *testing.T) {
	logOnFailure(t, a, b, c)
	ctx, request := t.Context(), persistentOn("b")
	task, hibernated := create(t, a, client.CreateRequest{Host: "b"}), create(t, a, request)
	request.Volumes = newVolume(t, b, "paused")
	paused := create(t, a, request)
	request.Volumes = newVolume(t, b, "drained")
	writer := create(t, a, request)
	idle := newVolume(t, b, "unattached")
	for _, x := range []box{task, paused, hibernated, writer} {
		x.mark(x.ID)
	}
	writer.sh("echo kept > /data/file")
	check(t, a.Client.Pause(ctx, paused.ID))
	hibernated.hibernate()
	request.Volumes = newVolume(t, b, "shared")
	request.Volumes[0].ReadOnly = true
	readers := []box{create(t, a, request), create(t, a, request)}
	// Looking at a sandbox while it has no host must not keep it from coming back.
	looking, stopLooking := context.WithCancel(ctx)
	defer stopLooking()
	go func() {
		for ; looking.Err() == nil; time.Sleep(20 * time.Millisecond) {
			_, _ = a.Client.GetLifecycle(looking, task.ID) // it may be on its way
		}
	}()

	wantContains(t, "the command", must(cubby(t, c, nil, "host", "drain", "b"))(t), "is empty")
	wantContains(t, "the list", must(cubby(t, c, nil, "host", "list"))(t), "draining")
	// With its disk gone, nothing can come from there.
	b.Stop(syscall.SIGTERM)
	for _, name := range []string{"snapshots", "volumes"} {
		check(t, os.RemoveAll(filepath.Join(b.DataDir(), name)))
	}
	task.await("running", "b")
	stopLooking()
	paused.await("paused", "b")
	readers[0].await("running", "b")
	readers[1].await("running", "b")
	wantEqual(t, "the hosts of a volume's readers", readers[0].get().Host, readers[1].get().Host)
	// A revocation is only a write, and gives the sandbox no host.
	must(c.Client.RevokeTokens(ctx, hibernated.ID))(t)
	wantEqual(t, "the hosts of those with no machine", hibernated.get().Host+paused.get().Host, "")
	fork := deleteAtEnd(t, a, must(c.Client.Fork(ctx, paused.ID, client.ForkRequest{}))(t).Sandbox)
	wantEqual(t, "a fork of the paused one", fork.marks(), paused.ID+" "+paused.ID)
	wantContains(t, "a command", errorOf(c.Client.Exec(ctx, paused.ID, client.ExecRequest{Cmd: "true"})), "is paused")
	if eventLog := paused.eventLog(); strings.Contains(eventLog, "woken") {
		t.Errorf("the paused one has run:\n%s", eventLog)
	}
	check(t, a.Client.Resume(ctx, paused.ID))
	wantEqual(t, "the hibernated sandbox", hibernated.get().Status, "hibernated")
	for _, x := range []box{task, paused, hibernated, writer} {
		wantEqual(t, "the marks", x.marks(), x.ID+" "+x.ID)
	}
	wantEqual(t, "the volume", writer.sh("cat /data/file"), "kept")
	create(t, a, client.CreateRequest{Volumes: idle}).sh("touch /data/file")
	check(t, b.Start())
	awaitStatus(t, a, "b", "up")
}

func TestTheDatabaseRestarts(t *testing.T) {
	logOnFailure(t, a, b, c)
	web := newSite(t, nil)
	x := create(t, a, client.CreateRequest{Host: "b", Network: web.network(), Record: true})
	x.mark("before")
	x.callRepeatedly(web)

	check(t, backends.Postgres.Crash())
	time.Sleep(2 * time.Second) // so that the recorder's wait begins before this call's, and ends too
	wantContains(t, "a call that waits in vain", errorOf(c.Client.GetSandbox(t.Context(), x.ID)), "database has not answered")
	during := make(chan error, 1)
	go func() {
		during <- errorOf(c.Client.Exec(t.Context(), x.ID, client.ExecRequest{Cmd: "echo once >> during"}))
	}()
	// For longer than a lease, after which any host could take any other for lost.
	fixture.Eventually(t, "all leases have ended", func() bool {
		return !slices.ContainsFunc([]*fixture.Server{a, b, c}, func(host *fixture.Server) bool {
			return strings.LastIndex(host.Log(), "this host's lease has ended") <= max(strings.LastIndex(host.Log(), "has its lease again"), strings.LastIndex(host.Log(), "listening"))
		})
	})
	check(t, backends.Postgres.Start())
	check(t, <-during)
	calls := web.calls()
	fixture.Eventually(t, "it calls again", func() bool { return web.calls() > calls+3 })
	wantEqual(t, "the sandbox", x.get().Host+" "+x.marks()+" "+x.sh("cat during"), "b before before once")
	wantEqual(t, "its events", strings.Count(x.eventLog(), "\n"), 1)
	wantEqual(t, "its recording has ended", !must(a.Client.GetRecording(t.Context(), x.RecordingID))(t).EndedAt.IsZero(), false)
}

func chunksIn(t *testing.T, fleet *fixture.Fleet) (names []string) {
	for object := range backends.S3.Client.ListObjects(t.Context(), fixture.S3Bucket, minio.ListObjectsOptions{Prefix: fleet.Prefix + "/chunks/", Recursive: true}) {
		check(t, object.Err)
		names = append(names, object.Key)
	}
	return names
}

func TestTheBucketIsUnreachableAndThenDamaged(t *testing.T) {
	logOnFailure(t, a, b, c)
	ctx, x := t.Context(), create(t, b, persistentOn("c"))
	fixture.Eventually(t, "all is uploaded", func() bool {
		return !slices.ContainsFunc(must(a.Client.ListHosts(ctx))(t), func(h client.HostLoad) bool { return h.Bucket.Uploads > 0 })
	})
	before := chunksIn(t, qemuFleet)
	route := func(verb string) {
		check(t, c.Namespace.Command("ip", "route", verb, "unreachable", backends.S3.Namespace.Address).Run())
	}
	route("add")
	x.mark("meanwhile")
	snapshot := must(b.Client.CreateSnapshot(ctx, x.ID, client.SnapshotRequest{}))(t)
	fixture.Eventually(t, "the host says so", func() bool { return strings.Contains(loadOf(t, a, "c").Bucket.Trouble, "the bucket does not answer") })
	wantEqual(t, "durable", must(a.Client.GetSnapshot(ctx, snapshot.ID))(t).Durable, false)
	fork := create(t, a, client.CreateRequest{FromSnapshot: snapshot.ID})
	wantEqual(t, "a fork goes to the host that has it", fork.Host+" "+fork.marks()+" "+x.marks(), "c meanwhile meanwhile meanwhile meanwhile")
	volumes := func() []string { return must(filepath.Glob(filepath.Join(c.DataDir(), "volumes", "*")))(t) }
	older := volumes()
	newVolume(t, c, "lost")
	for _, folder := range volumes() {
		if !slices.Contains(older, folder) {
			check(t, os.Rename(folder, filepath.Join(t.TempDir(), "lost")))
		}
	}
	route("del")
	fixture.Eventually(t, "it is durable", func() bool { return must(a.Client.GetSnapshot(ctx, snapshot.ID))(t).Durable })
	fixture.Eventually(t, "the host names a volume that it no longer has", func() bool {
		return strings.Contains(loadOf(t, a, "c").Bucket.Trouble, "volume lost of tenant default was lost before its first upload")
	})
	check(t, a.Client.DeleteVolume(ctx, "lost"))
	fixture.Eventually(t, "deleting that ends the trouble", func() bool { return loadOf(t, a, "c").Bucket.Trouble == "" })

	// The snapshot's own host repairs its copy from the bucket.
	layer := filepath.Join(c.DataDir(), "snapshots", snapshot.ID, snapshot.ID+".layer")
	check(t, os.Truncate(layer, 100))
	wantEqual(t, "after damage on the disk", create(t, a, client.CreateRequest{FromSnapshot: snapshot.ID, Host: "c"}).marks(), "meanwhile meanwhile")

	for _, name := range chunksIn(t, qemuFleet) {
		if !slices.Contains(before, name) {
			must(backends.S3.Client.PutObject(ctx, fixture.S3Bucket, name, strings.NewReader(strings.Repeat("\x01", 100)), 100, minio.PutObjectOptions{}))(t)
		}
	}
	brief, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	wantContains(t, "after damage in the bucket", errorOf(a.Client.CreateSandbox(brief, client.CreateRequest{FromSnapshot: snapshot.ID, Host: "a"})), "is missing or has been changed")
	check(t, a.Client.DeleteSnapshot(ctx, snapshot.ID))
}
