package e2e

import (
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"cubby/client"
	"cubby/e2e/fixture"
	"cubby/internal/sys/disk"
)

func (s *server) awaitQueue(t *testing.T) {
	t.Helper()
	fixture.Eventually(t, "a create is queued", func() bool {
		return strings.Contains(s.send(t, s.Key, http.MethodGet, "/metrics", "").body, "cubby_admission_queue_length 1")
	})
}

func TestQuota(t *testing.T) {
	c, key := shared.tenant(t, "small")
	must(shared.Client.SetQuota(t.Context(), "small", client.Quota{MaxSandboxes: 1, MaxMemoryMB: 1000}))(t)
	wantError(t, errorOf(c.CreateSandbox(t.Context(), client.CreateRequest{})), 429, client.CodeQuotaExceeded, "max_memory_mb is 1000")
	first := create(t, c, onBase)
	refused := shared.send(t, key, http.MethodPost, "/v1/sandboxes", `{"template": "base"}`)
	wantError(t, refused.asError(), 429, client.CodeQuotaExceeded, "max_sandboxes is 1")
	wantEqual(t, "Retry-After", refused.header.Get("Retry-After"), "2")

	awaitQueued := inBackground(func() error {
		created, err := c.CreateSandbox(t.Context(), onBase)
		if err != nil {
			return err
		}
		return c.DeleteSandbox(t.Context(), created.ID)
	})
	shared.awaitQueue(t)
	check(t, c.DeleteSandbox(t.Context(), first.ID))
	check(t, awaitQueued())
}

func TestMemoryAdmission(t *testing.T) {
	t.Parallel()
	s := startServer(t, t.TempDir(), "--memory-budget-mb", "1200", "--queue-seconds", "1")
	buildTemplate(t, s.Client, client.BuildRequest{Spec: client.TemplateSpec{Name: "roomy", Base: "base", MemoryMB: 4096}})
	// By their nominal size, not even one would fit.
	roomy := client.CreateRequest{Template: "roomy"}
	modest, greedy := create(t, s.Client, roomy), create(t, s.Client, roomy)
	// A third fits while those two are idle, and not while they are busy.
	create(t, s.Client, roomy).delete()
	modest.start("sleep 1000")
	greedy.start("sleep 1000")
	refused := s.send(t, s.Key, http.MethodPost, "/v1/sandboxes", `{"template": "roomy"}`)
	wantError(t, refused.asError(), 429, client.CodeHostBusy, "short of memory")
	wantEqual(t, "Retry-After", refused.header.Get("Retry-After"), "2")

	_, err := s.Client.Exec(t.Context(), greedy.ID, client.ExecRequest{Cmd: "head -c 1900M /dev/zero > /dev/shm/hoard; sleep 100"})
	wantError(t, err, 409, client.CodeSandboxEnded, "memory budget")
	wantEqual(t, "event", greedy.awaitEnd().Type, "evicted")
	wantEqual(t, "the modest one", modest.sh("echo alive"), "alive")

	// A sandbox that is idle or persistent is hibernated instead.
	modest.delete()
	idle := create(t, s.Client, roomy)
	idle.sh("head -c 550M /dev/zero > /dev/shm/hoard")
	fixture.Eventually(t, "it counts as unused", func() bool { return must(s.Client.GetLifecycle(t.Context(), idle.ID))(t).IdleSeconds >= 1 })
	lasting := create(t, s.Client, client.CreateRequest{Template: "roomy", Persistent: true})
	lasting.sh("head -c 650M /dev/zero > /dev/shm/hoard")
	wantContains(t, "the unused one", idle.awaitEvent("hibernated", 0).Reason, "memory budget", "unused")
	_, err = s.Client.Exec(t.Context(), lasting.ID, client.ExecRequest{Cmd: "head -c 1400M /dev/zero > /dev/shm/more; sleep 100"})
	wantError(t, err, 409, client.CodeConflict, "hibernated during this call", "held the most")
	wantEqual(t, "the unused one afterwards", idle.sh("stat -c %s /dev/shm/hoard"), "576716800")
}

type endlessReader struct{}

func (endlessReader) Read(buffer []byte) (int, error) {
	for i := range buffer {
		buffer[i] = 'x'
	}
	return len(buffer), nil
}

func TestFullHostDisk(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	data := filepath.Join(home, "data")
	check(t, os.Mkdir(data, 0o700))
	if err := syscall.Mount("tmpfs", data, "tmpfs", 0, "size=1800m,mode=700"); err != nil {
		t.Skipf("filling a disk needs a small one, and only root can mount that: %v", err)
	}
	t.Cleanup(func() { check(t, syscall.Unmount(data, syscall.MNT_DETACH)) })
	s := startServer(t, home, "--disk-reserve-mb", "200", "--queue-seconds", "0")
	b := create(t, s.Client, onBase)
	check(t, b.write("kept", "old"))
	testCaptureOnAFullDisk(t, s)
	filler := must(os.Create(filepath.Join(data, "filler")))(t)
	defer filler.Close()
	leave := func(bytes int64) {
		check(t, filler.Truncate(0))
		check(t, syscall.Fallocate(int(filler.Fd()), 0, 0, must(disk.Free(data))(t)-bytes))
	}

	leave(220 << 20)
	wantError(t, errorOf(s.Client.CreateSandbox(t.Context(), onBase)), 507, client.CodeHostDiskFull, "host's disk is full")
	sized := s.send(t, s.Key, http.MethodPut, "/v1/sandboxes/"+b.ID+"/fs?path=kept", strings.Repeat("x", 40<<20))
	wantError(t, sized.asError(), 507, client.CodeHostDiskFull)
	upload := client.BuildRequest{Spec: client.TemplateSpec{Name: "large"}, Image: endlessReader{}}
	wantError(t, errorOf(s.Client.BuildTemplate(t.Context(), upload)), 507, client.CodeHostDiskFull)

	wantEqual(t, "the old file", must(b.read("kept"))(t), "old")

	// With not one byte left, a sandbox can still be deleted.
	leave(64 << 20)
	must(filler.Seek(0, io.SeekEnd))(t)
	if _, err := io.Copy(filler, endlessReader{}); !errors.Is(err, syscall.ENOSPC) {
		t.Fatal(err)
	}
	wantError(t, errorOf(s.Client.CreateSandbox(t.Context(), onBase)), 507, client.CodeHostDiskFull)
	check(t, s.Client.DeleteSandbox(t.Context(), b.ID))
	s.requireEmpty(t)

	check(t, filler.Truncate(0))
	newVolume(t, s.Client, "hoard", 4096)
	hog := create(t, s.Client, withVolume(onBase, client.VolumeMount{Name: "hoard"}))
	_, err := s.Client.Exec(t.Context(), hog.ID, client.ExecRequest{Cmd: "tr '\\0' x < /dev/zero | head -c 1M > block; while cat block block block block; do :; done > /mnt/hoard/file; sleep 100"})
	wantError(t, err, 409, client.CodeSandboxEnded, "disk was nearly full")
	wantEqual(t, "event", hog.awaitEnd().Type, "evicted")
	s.requireEmpty(t)
	check(t, s.Client.DeleteVolume(t.Context(), "hoard"))
	wantContains(t, "doctor", s.cubby(t, "doctor").exits(t, 0), "on tmpfs", "put --data-dir on a lasting disk")
}

// This test is not parallel, since its sync would save what TestPowerCut means to lose.
func TestAWriteThatTheHostLostIsNeverSaved(t *testing.T) {
	home := t.TempDir()
	data, _ := mountOwnDisk(t, home, "4G")
	s := startServer(t, home)
	b := create(t, s.Client, autosaving)
	b.sh("echo saved > file")
	b.autosave()
	free := fill(t, data, 0)
	// The command fails, or is cut off.
	_, _ = b.c.Exec(t.Context(), b.ID, client.ExecRequest{Cmd: "echo lost > file; head -c 30M /dev/urandom > noise; sync"})
	syscall.Sync() // on gVisor a guest's flush stops at the host's cache, which the host writes out when it likes
	free()
	_, _ = b.c.Hibernate(t.Context(), b.ID, client.HibernateRequest{}) // this call may be the first to notice the lost write
	wantEqual(t, "what it has", b.sh("cat file; touch more; sync more"), "saved")
	wantContains(t, "the event", b.awaitEvent("crashed", 0).Reason, "could not store what it wrote")
}

func TestAWriteThatAVolumeLostIsNeverAcknowledged(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	data, _ := mountOwnDisk(t, home, "4G")
	s := startServer(t, home)
	// Each way to write calls begun once it is too late for the server to refuse the write for lack of space.
	ways := map[string]func(b box, begun func()) error{
		"command": func(b box, begun func()) error {
			begun()
			result, err := b.c.Exec(t.Context(), b.ID, client.ExecRequest{Cmd: "yes | dd of=/data/in/new bs=1M count=4 iflag=fullblock conv=fsync"})
			if result.ExitCode != 0 {
				return errors.New(result.Stderr)
			}
			return err
		},
		"upload": func(b box, begun func()) error {
			body, sink := io.Pipe()
			defer body.Close()
			answer := make(chan error, 1)
			go func() { answer <- errorOf(b.c.WriteFile(t.Context(), b.ID, "/data/in/new", body, 0)) }()
			must(io.WriteString(sink, strings.Repeat("y\n", 32<<10)))(t)
			fixture.Eventually(t, "the upload has a draft", func() bool { return b.sh("ls -A /data/in") != "" })
			begun()
			check(t, sink.Close())
			return <-answer
		},
	}
	for name, write := range ways {
		newVolume(t, s.Client, name, 64)
		mounted := withVolume(onBase, client.VolumeMount{Name: name, MountPath: "/data"})
		b := create(t, s.Client, mounted)
		b.sh("mkdir /data/in; echo kept > /data/old; sync /data/old /data")
		var free func()
		err := write(b, func() { free = fill(t, data, 0) })
		free()
		if err == nil {
			t.Errorf("the %s was acknowledged, with no room for it", name)
		}
		t.Logf("the %s: %v", name, err)
		b.delete()
		next := create(t, s.Client, mounted)
		wantEqual(t, "what was synced before", next.sh("cat /data/old"), "kept")
		check(t, write(next, func() {}))
		next.delete()
	}
}

// fill leaves about that many bytes free on a folder's disk, until the function that it returns is called.
func fill(t *testing.T, dir string, left int64) (free func()) {
	t.Helper()
	filler := must(os.Create(filepath.Join(dir, "filler")))(t)
	// Either may run out of room, which is the aim.
	_ = syscall.Fallocate(int(filler.Fd()), 0, 0, must(disk.Free(dir))(t)-left)
	if left == 0 {
		must(filler.Seek(0, io.SeekEnd))(t)
		_, _ = io.Copy(filler, endlessReader{})
	}
	return func() {
		check(t, os.Remove(filler.Name()))
		check(t, filler.Close())
	}
}

func testCaptureOnAFullDisk(t *testing.T, s *server) {
	b := create(t, s.Client, autosaving)
	b.sh("echo saved > file")
	b.autosave()
	b.sh("echo newer > file; head -c 40M /dev/urandom > /dev/shm/noise")
	// Enough to begin a capture, and not to finish it.
	free := fill(t, s.DataDir(), 220<<20)
	wantError(t, errorOf(b.c.CreateSnapshot(t.Context(), b.ID, client.SnapshotRequest{})), 507, client.CodeHostDiskFull)
	wantError(t, errorOf(b.c.Hibernate(t.Context(), b.ID, client.HibernateRequest{})), 507, client.CodeHostDiskFull)
	b.setAutosave(1)
	wantContains(t, "the event", b.awaitEvent("save_failed", 0).Reason, "disk is full")
	b.setAutosave(hourly)
	wantEqual(t, "it runs on", b.sh("cat file"), "newer")
	wantEqual(t, "folders", s.count(t, "snapshots"), len(b.savePoints()))
	free()
	s.crash(b)
	wantEqual(t, "its older save point", b.sh("cat file"), "saved")
	b.delete()
}

func TestBuildQuotas(t *testing.T) {
	c, _ := shared.tenant(t, "builder")
	build := func(name string, memoryMB int) error {
		return errorOf(c.BuildTemplate(t.Context(), client.BuildRequest{Spec: client.TemplateSpec{Name: name, Base: "base", MemoryMB: memoryMB, Run: []string{"sleep 1000"}}}))
	}
	must(shared.Client.SetQuota(t.Context(), "builder", client.Quota{MaxTemplates: 1, MaxMemoryMB: 1000}))(t)
	wantError(t, build("large", 2000), 429, client.CodeQuotaExceeded, "max_memory_mb")
	check(t, build("a", 0))
	wantError(t, build("b", 0), 429, client.CodeQuotaExceeded, "max_templates of 1")
	must(shared.Client.SetQuota(t.Context(), "builder", client.Quota{}))(t)
	for _, name := range []string{"b", "c", "d"} {
		check(t, build(name, 0))
	}
	wantError(t, build("e", 0), 429, client.CodeQuotaExceeded, "being built")

	// All that does not keep another tenant waiting.
	neighbour, _ := shared.tenant(t, "neighbour")
	buildTemplate(t, neighbour, client.BuildRequest{Spec: client.TemplateSpec{Name: "a", Base: "base"}})
	for _, name := range []string{"d", "c", "b", "a"} {
		check(t, c.DeleteTemplate(t.Context(), name))
	}
	wantEqual(t, "the other tenant's template of that name", must(neighbour.GetTemplate(t.Context(), "a"))(t).Status, "ready")
	shared.requireEmpty(t)
}
