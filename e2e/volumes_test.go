package e2e

import (
	"archive/tar"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cubby/client"
)

func TestVolumes(t *testing.T) {
	ctx, c := t.Context(), shared.Client
	newVolume(t, c, "data", 16)
	deleteVolumeAtEnd(t, c, "copy")
	data, readOnly := client.VolumeMount{Name: "data", MountPath: "/data/"}, client.VolumeMount{Name: "data", ReadOnly: true}
	writer := create(t, c, withVolume(autosaving, data))
	wantEqual(t, "how it started", fmt.Sprint(writer.BootMode, writer.Volumes), "restore[{data /data false}]")
	writer.sh("echo one > /data/file; echo memory > /dev/shm/file")
	writer.hibernate()
	for _, err := range []error{
		errorOf(c.CreateSandbox(ctx, withVolume(onBase, data))), errorOf(c.CreateSandbox(ctx, withVolume(onBase, readOnly))),
		errorOf(c.ResetVolume(ctx, "data")), c.DeleteVolume(ctx, "data"),
	} {
		wantError(t, err, 409, client.CodeConflict, "attached to sandbox "+writer.ID)
	}
	wantError(t, errorOf(c.CreateSandbox(ctx, client.CreateRequest{FromSnapshot: writer.savePoints()[0].ID})), 409, client.CodeConflict, "does not hold volume data")
	testForksCloneVolumes(t, writer)

	must(c.ChangeVolume(ctx, "data", client.VolumeChange{SizeMB: 200}))(t)
	wantError(t, errorOf(c.ChangeVolume(ctx, "data", client.VolumeChange{SizeMB: 100})), 400, client.CodeInvalidRequest, "cannot shrink")
	writer.sh("head -c 30M /dev/zero > /data/big; rm /data/big; echo two >> /data/file")
	must(c.CloneVolume(ctx, "data", client.VolumeCloneRequest{Name: "copy"}))(t)
	writer.sh("echo three >> /data/file")
	wantEqual(t, "an export", exportedFile(t, "data", "./file"), "one\ntwo\nthree\n")

	writer.autosave()
	shared.crash(writer)
	wantEqual(t, "over a volume that has not changed, memory is restored", writer.sh("cat /dev/shm/file"), "memory")
	writer.sh("echo four >> /data/file; sync")
	shared.crash(writer)
	wantEqual(t, "over one that has, it is not", writer.sh("ls /dev/shm; tail -1 /data/file; dmesg | grep -c 'EXT4-fs error' || true"), "four\n0")
	writer.sh("echo five >> /data/file")
	writer.delete()

	must(c.ChangeVolume(ctx, "copy", client.VolumeChange{SizeMB: 900}))(t)
	// This imitates a server that was killed while it grew the volume.
	for _, path := range must(filepath.Glob(filepath.Join(shared.DataDir(), "volumes/*/volume.ext4")))(t) {
		if must(os.Stat(path))(t).Size() == 900<<20 {
			check(t, os.Truncate(path, 1000<<20))
		}
	}
	wantError(t, errorOf(c.ChangeVolume(ctx, "copy", client.VolumeChange{SizeMB: 950})), 400, client.CodeInvalidRequest, "has 1000 MiB")
	readers := []box{create(t, c, withVolume(onBase, readOnly, client.VolumeMount{Name: "copy"})), create(t, c, withVolume(onBase, readOnly))}
	wantEqual(t, "the last write, and the clone", readers[0].sh("tail -qn1 /mnt/data/file /mnt/copy/file; df -BM --output=size /mnt/copy | grep -c '9..M'"), "five\ntwo\n1")
	wantError(t, readers[1].write("/mnt/data/file", "x"), 400, client.CodeInvalidRequest, "read-only")
	readers = append(readers, readers[1].fork(client.ForkRequest{}))
	wantEqual(t, "a fork shares what is read-only", len(must(c.GetVolume(ctx, "data"))(t).AttachedTo), 3)
	for _, reader := range readers {
		reader.delete()
	}
	must(c.ResetVolume(ctx, "data"))(t)
	wantEqual(t, "after a reset", create(t, c, withVolume(onBase, data)).sh("ls -A /data"), "")
}

func testForksCloneVolumes(t *testing.T, parent box) {
	ctx, c := t.Context(), parent.c
	dropped := parent.fork(client.ForkRequest{})
	wantEqual(t, "a fork of a hibernated sandbox", dropped.sh("echo fork >> /data/file; cat /data/file /dev/shm/file"), "one\nfork\nmemory")
	kept := dropped.fork(client.ForkRequest{})
	dropped.sh("echo later >> /data/file; sync")
	wantEqual(t, "a live fork", kept.sh("echo kept >> /data/file; sync; echo 3 > /proc/sys/vm/drop_caches; cat /data/file"), "one\nfork\nkept")
	wantEqual(t, "the parent", parent.get().Status+" "+parent.sh("cat /data/file"), "hibernated one")

	clone := kept.Volumes[0].Name
	wantEqual(t, "a clone's end", must(c.GetVolume(ctx, clone))(t).DeletedWith, kept.ID)
	must(c.ChangeVolume(ctx, clone, client.VolumeChange{Keep: true}))(t)
	dropped.delete()
	kept.delete()
	wantError(t, errorOf(c.GetVolume(ctx, dropped.Volumes[0].Name)), 404, client.CodeVolumeNotFound)
	check(t, c.DeleteVolume(ctx, clone))
}

func exportedFile(t *testing.T, volume, name string) string {
	t.Helper()
	run := shared.cubby(t, "volume", "export", volume, "out.tar")
	run.exits(t, 0)
	archive := tar.NewReader(strings.NewReader(readFile(t, run.Dir, "out.tar")))
	for must(archive.Next())(t).Name != name {
		continue
	}
	return string(must(io.ReadAll(archive))(t))
}

func TestADamagedVolumeIsNamed(t *testing.T) {
	newVolume(t, shared.Client, "broken", 16)
	for _, path := range must(filepath.Glob(filepath.Join(shared.DataDir(), "volumes/*/volume.ext4")))(t) {
		check(t, os.WriteFile(path, make([]byte, 16<<20), 0o600))
	}
	wantError(t, errorOf(shared.Client.CreateSandbox(t.Context(), withVolume(onBase, client.VolumeMount{Name: "broken"}))), 409, client.CodeConflict, "/mnt/broken is damaged")
	must(shared.Client.ResetVolume(t.Context(), "broken"))(t)
	create(t, shared.Client, withVolume(onBase, client.VolumeMount{Name: "broken"}))
}

func TestPersistedListsEachItemWithItsResetCommand(t *testing.T) {
	c, key := shared.tenant(t, "keeper")
	ctx := t.Context()
	must(shared.Client.SetQuota(ctx, "keeper", client.Quota{MaxStorageMB: 100}))(t)
	must(c.CreateVolume(ctx, client.VolumeRequest{Name: "kept", SizeMB: 64, Reason: "downloads"}))(t)
	deleteVolumeAtEnd(t, c, "kept")
	wantError(t, errorOf(c.CloneVolume(ctx, "kept", client.VolumeCloneRequest{Name: "more"})), 429, client.CodeQuotaExceeded, "max_storage_mb is 100")
	check(t, errorOf(io.Copy(io.Discard, must(c.ExportVolume(ctx, "kept"))(t))))
	create(t, c, onBase)
	b := create(t, c, onBase)
	b.sh("touch file")
	must(c.CreateSnapshot(ctx, b.ID, client.SnapshotRequest{Name: "golden", Reason: "set up"}))(t)
	must(c.Hibernate(ctx, b.ID, client.HibernateRequest{Reason: "a login"}))(t)

	cubby := func(args ...string) string {
		run := shared.cubby(t, args...)
		run.Env = append(run.Env, "CUBBY_API_KEY="+key)
		return run.exits(t, 0)
	}
	wantContains(t, "cubby persisted", cubby("persisted"), "a login", "cubby volume reset kept")
	var seen []string
	for _, item := range must(c.ListPersisted(ctx))(t) {
		seen = append(seen, fmt.Sprint(item.Kind, " ", item.Name, ": ", item.Reason, " ", item.SizeBytes > 0 && !item.LastUsedAt.Before(item.CreatedAt)))
		cubby(strings.Fields(item.Reset)[1:]...)
	}
	wantEqual(t, "listed", strings.Join(seen, "; "), "sandbox "+b.ID+": a login true; snapshot golden: set up true; volume kept: downloads true")
	wantEqual(t, "after the resets", fmt.Sprint(b.sh("ls"), must(c.ListSnapshots(ctx, client.SnapshotFilter{}))(t)), "[]")
}
