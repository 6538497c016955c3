package cluster

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/minio/minio-go/v7"

	"cubby/client"
	"cubby/e2e/fixture"
)

func TestAMisconfiguredHostSaysWhy(t *testing.T) {
	host := must(qemuFleet.NewStandalone("wrong"))(t)
	otherKey := filepath.Join(t.TempDir(), "key")
	check(t, os.WriteFile(otherKey, []byte(strings.Repeat("another key ", 4)), 0o600))
	for want, change := range map[string][]string{
		"takes a URL such as postgres://":      {"--database", "mysql://db"},
		"which any user of this machine":       {"--database", "postgres://cubby:hunter2@db/cubby"},
		"connection refused":                   {"--database", "postgres://cubby@" + fixture.HubAddress + ":1/cubby"},
		`database "absent" does not exist`:     {"--database", qemuFleet.Database[:strings.LastIndex(qemuFleet.Database, "/")] + "/absent"},
		"password authentication failed":       {"--database", strings.Replace(qemuFleet.Database, "cubby@", "stranger@", 1), "PGPASSWORD=hunter2"},
		"it belongs to another Cubby":          {"--database", must(backends.Postgres.NewDatabase())(t)},
		"it must be s3://":                     {"--bucket", "http://id:hunter2@host/bucket"},
		"there is no bucket absent":            {"--bucket", "http://" + backends.S3.Namespace.Address + ":8333/absent"},
		"the bucket does not answer":           {"--bucket", "http://" + fixture.HubAddress + ":1/cubby"},
		"and this is not that one":             {"--bucket", backends.S3.URL("elsewhere")},
		"refuses the credentials":              {"AWS_SECRET_ACCESS_KEY=hunter2"},
		"set AWS_ACCESS_KEY_ID":                {"AWS_ACCESS_KEY_ID="},
		"is encrypted with another key":        {"--key-file", otherKey},
		"need the same key":                    {"--key-file", otherKey + ".absent"},
		"has a host named a already":           {"--host-name", "a"},
		"the address at which other hosts":     {"--advertise", "0.0.0.0"},
		"needs --bucket, and --advertise with": {"--bucket", ""},
	} {
		isVariable := func(word string) bool { return strings.HasPrefix(word, "AWS_") || strings.HasPrefix(word, "PG") }
		env := slices.DeleteFunc(slices.Clone(change), func(word string) bool { return !isVariable(word) })
		said, err := cubby(t, host, env, slices.Concat([]string{"serve", "--dns", host.DNS}, host.Flags, qemuFleet.JoinFlags(host), slices.DeleteFunc(change, isVariable))...)
		if err == nil || !strings.Contains(said, want) || strings.Contains(said, "hunter2") {
			t.Errorf("want %q, got %v: %s", want, err, said)
		}
	}
	wantEqual(t, "hosts", len(must(a.Client.ListHosts(t.Context()))(t)), 3)
}

func TestAHostThatLostItsIsolationDoesNotJoin(t *testing.T) {
	fleet := must(backends.NewFleet(programs, t.TempDir(), append(flagsFor("qemu"), "--prepare", "none")...))(t)
	t.Cleanup(func() { check(t, fleet.Close()) })
	host := must(fleet.NewStandalone("weakened"))(t)
	emulating := slices.Concat(host.Flags, fleet.JoinFlags(host))
	if must(a.Client.GetHost(t.Context()))(t).Isolation == "kvm" {
		t.Skip("QEMU has KVM here, so there is nothing weaker to fall to")
	}
	if why := fixture.WhyNoGVisor(); why != nil {
		t.Skipf("it needs gVisor: %v", why)
	}
	host.Flags = append(slices.Clone(emulating), "--driver", "gvisor")
	check(t, host.Start())
	check(t, host.Prepare(t.Context(), "base"))
	host.Stop(syscall.SIGTERM)

	host.Flags = emulating
	wantContains(t, "with its file", host.Start(), "--min-isolation emulated")
	check(t, os.Remove(filepath.Join(host.DataDir(), "isolation.json")))
	check(t, os.Remove(filepath.Join(host.Home, "log")))
	wantContains(t, "without its file", host.Start(), "has run with isolation gvisor")
	host.Flags = append(slices.Clone(emulating), "--min-isolation", "emulated")
	check(t, host.Start())
}

// One server goes through all three, since each of its starts bakes or fetches a template.
func TestAHostIsBackedUpRestoredAndMigrated(t *testing.T) {
	ctx, fleet := t.Context(), must(backends.NewFleet(programs, t.TempDir(), append(flagsFor("qemu"), "--prepare", "none")...))(t)
	t.Cleanup(func() { check(t, fleet.Close()) })
	first := must(fleet.NewStandalone("first"))(t)
	logOnFailure(t, first)
	alone := first.Flags
	first.Flags = slices.Concat(alone, []string{"--bucket", backends.S3.URL(fleet.Prefix), "--bucket-cache-mb", "0"})
	check(t, first.Start())
	wantCachedAndCollected(t, fleet, first)
	request := client.CreateRequest{Template: "base", Persistent: true, Volumes: newVolume(t, first, "data"), Env: map[string]string{"SEALED": "value"}}
	x := box{must(first.Client.CreateSandbox(ctx, request))(t), t, first.Client}
	x.mark("alone")
	x.sh("echo kept > /data/file")
	must(first.Client.PutSecret(ctx, "TOKEN", client.SecretRequest{Value: "secret", Hosts: []string{"api.example"}}))(t)
	wantWhole := func(when string) {
		t.Helper()
		wantEqual(t, when, x.marks()+" "+x.sh("echo $SEALED $(cat /data/file)"), "alone alone value kept")
		must(x.c.GetSecret(ctx, "TOKEN"))(t)
	}
	unused := newVolume(t, first, "unused")

	check(t, first.Close())
	wantEqual(t, "something left behind at the stop", strings.Contains(first.Log(), "not all is in the bucket"), false)
	check(t, os.RemoveAll(first.DataDir()))
	check(t, first.Start())
	wantWhole("from the bucket alone")
	wantEqual(t, "trouble with uploads", strings.Contains(first.Log(), "could not upload"), false)

	first.Stop(syscall.SIGTERM)
	first.Flags = slices.Concat(alone, fleet.JoinFlags(first))
	wantContains(t, "joining before the move", first.Start(), "cubby host migrate")
	migrate := func(database string) (string, error) {
		return cubby(t, first, nil, "host", "migrate", "--database", database, "--key-file", fleet.KeyFile(), "--host-name", "first")
	}
	said, _ := migrate(qemuFleet.Database)
	wantContains(t, "moving into a fleet of another key", said, "another key")
	said, _ = migrate(fleet.Database)
	wantContains(t, "the move", said, "this is now host first")
	check(t, first.Start())
	wantWhole("in a fleet")

	second := must(fleet.NewStandalone("second"))(t)
	second.Flags = append(second.Flags, fleet.JoinFlags(second)...)
	check(t, second.Start())
	x.hibernate()
	x = x.via(second)
	wantEqual(t, "its host", must(x.c.WakeOn(ctx, x.ID, "second"))(t).Host, "second")
	wantWhole("on a second host")
	create(t, second, client.CreateRequest{Host: "second", Volumes: unused}).sh("touch /data/file")

	first.Stop(syscall.SIGTERM)
	first.Flags = alone
	wantContains(t, "starting alone again", first.Start(), "start it with that fleet's --database")
}

// wantCachedAndCollected is for a host with no room for a cache.
func wantCachedAndCollected(t *testing.T, fleet *fixture.Fleet, host *fixture.Server) {
	ctx, x := t.Context(), create(t, host, client.CreateRequest{})
	x.mark("cached")
	x.sh("head -c 8M /dev/urandom > /dev/shm/bulk")
	snapshot := must(x.c.CreateSnapshot(ctx, x.ID, client.SnapshotRequest{}))(t)
	check(t, x.c.DeleteSandbox(ctx, x.ID))
	fixture.Eventually(t, "it is only in the bucket", func() bool { return errorOf(os.Stat(filepath.Join(host.DataDir(), "snapshots", snapshot.ID))) != nil })
	fork := create(t, host, client.CreateRequest{FromSnapshot: snapshot.ID})
	wantEqual(t, "from there", fork.marks(), "cached cached")

	stored := func() (total int64) {
		for object := range backends.S3.Client.ListObjects(ctx, fixture.S3Bucket, minio.ListObjectsOptions{Prefix: fleet.Prefix, Recursive: true}) {
			check(t, object.Err)
			total += object.Size
		}
		return total
	}
	before := stored()
	check(t, x.c.DeleteSandbox(ctx, fork.ID))
	check(t, x.c.DeleteSnapshot(ctx, snapshot.ID))
	fixture.Eventually(t, "its chunks have gone", func() bool { return stored() < before-7<<20 })
}
