package e2e

import (
	"cmp"
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
	_ "modernc.org/sqlite"

	"cubby/client"
	"cubby/e2e/fixture"
	"cubby/internal/sys/disk"
)

func TestRedeployment(t *testing.T) {
	t.Parallel()
	s := startServer(t, t.TempDir())
	for _, test := range []struct {
		name string
		run  func(*testing.T, *server)
	}{
		{"an orderly stop loses nothing, even if the machines go too", testOrderlyStop},
		{"an orderly stop in the middle of a wake replays nothing", testStopWhileWaking},
		{"the server will not start with another key", testAnotherKey},
		{"another VMM restores what it can, and boots the rest", testAnotherVMM},
		{"on another processor a sandbox boots from its disk", testAnotherProcessor},
		{"a sandbox moves to a rebuilt template with its volume", testMove},
		{"reasons can be made mandatory", testMandatoryReasons},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(t, s) })
	}
}

func testOrderlyStop(t *testing.T, s *server) {
	newVolume(t, s.Client, "data", 16)
	task, paused := create(t, s.Client, withVolume(onBase, client.VolumeMount{Name: "data"})), create(t, s.Client, onBase)
	command := task.start("echo before; touch /dev/shm/started; until [ -e go ]; do sleep 0.1; done; cat /mnt/data/file")
	task.sh("echo after > /mnt/data/file; until [ -e /dev/shm/started ]; do sleep 0.1; done")
	paused.sh("echo memory > /dev/shm/file")
	check(t, s.Client.Pause(t.Context(), paused.ID))
	for _, machinesDie := range []bool{false, true} {
		s.Stop(syscall.SIGTERM)
		if machinesDie {
			s.killMachines(t, "")
		}
		check(t, s.Start())
		task.awaitStatus("running")
		paused.awaitStatus("paused")
	}
	task.sh("touch go")
	var output strings.Builder
	must(s.Client.FollowOutput(t.Context(), task.ID, command.ID, client.OutputOptions{Stdout: &output}))(t)
	wantEqual(t, "the command", output.String(), "before\nafter\n")
	wantEqual(t, "adoptions, wakes and recoveries", fmt.Sprint(len(task.events("adopted")), len(task.events("woken")), len(task.events("recovered"))), "1 1 0")
	check(t, s.Client.Resume(t.Context(), paused.ID))
	wantEqual(t, "the paused one", paused.sh("cat /dev/shm/file"), "memory")
}

func testStopWhileWaking(t *testing.T, s *server) {
	onlyInFullRun(t)
	newVolume(t, s.Client, "woken", 16)
	b := create(t, s.Client, withVolume(onBase, client.VolumeMount{Name: "woken"}))
	b.sh("mkdir -p /etc/cubby/after-restore.d; cd $_; echo 'echo $CUBBY_RESTORE >> /mnt/woken/log; sync; sleep 2' > hook; chmod +x hook")
	b.hibernate()
	go func() { _, _ = b.c.Wake(t.Context(), b.ID) }() // the stop may cut its reply
	fixture.Eventually(t, "it has a machine", func() bool { return len(fixture.ProcessesIn(s.MachineDir(b.ID))) > 0 })
	s.Stop(syscall.SIGTERM)
	check(t, s.Start())
	wantEqual(t, "its hook's runs", b.sh("cat /mnt/woken/log"), "wake")
	wantEqual(t, "boot mode", b.get().BootMode, "restore")
}

func testAnotherKey(t *testing.T, s *server) {
	b := create(t, s.Client, onBase)
	b.sh("echo kept > file")
	b.hibernate()
	s.Stop(syscall.SIGTERM)
	key, moved := filepath.Join(s.Home, "config/cubby/data.key"), filepath.Join(s.Home, "moved.key")
	check(t, os.Rename(key, moved))
	wantContains(t, "with no key", fmt.Sprint(s.Start()), "data.key does not exist; put the right key there")
	check(t, os.WriteFile(key, []byte(strings.Repeat("x", 32)), 0o600))
	wantContains(t, "with a wrong one", fmt.Sprint(s.Start()), "encrypted with another key")
	s.Flags = append(s.Flags, "--key-file", moved)
	check(t, s.Start())
	wantEqual(t, "with the right one", b.sh("cat file"), "kept")
}

// restartOnFakeUpgrade starts the server on a VMM that has another version, and runs script first.
func restartOnFakeUpgrade(t *testing.T, s *server, build int, script string) (version string) {
	variable, name, version, says := "CUBBY_QEMU", "qemu-system-x86_64", fmt.Sprint("7.2.", build), "version"
	if host.Driver == "gvisor" {
		variable, name, version, says = "CUBBY_RUNSC", "runsc", fmt.Sprint("release-20990101.", build), "runsc version"
	}
	actual := must(exec.LookPath(cmp.Or(os.Getenv(variable), name)))(t)
	// Not the test's own folder, which QEMU's user cannot enter.
	dir := must(os.MkdirTemp("", "cubby-qemu-"))(t)
	t.Cleanup(func() { check(t, os.RemoveAll(dir)) })
	check(t, os.Chmod(dir, 0o755))
	program := filepath.Join(dir, name)
	check(t, os.WriteFile(program, fmt.Appendf(nil, "#!/bin/sh\n[ $1 = --version ] && exec echo %s %s\n%s\nexec '%s' \"$@\"\n", says, version, script, actual), 0o755))
	s.Stop(syscall.SIGTERM)
	s.Env = []string{variable + "=" + program, "CUBBY_CACHE_DIR=" + cacheWithOnlyImages(t, s)}
	check(t, s.Start())
	return version
}

// cacheWithOnlyImages returns a cache folder of the server's own, which starts without the user's versions of runsc.
func cacheWithOnlyImages(t *testing.T, s *server) string {
	dir := filepath.Join(s.Home, "cache")
	if !disk.Exists(dir) {
		check(t, os.MkdirAll(filepath.Join(dir, "bin"), 0o755))
		check(t, os.Symlink(filepath.Join(must(fixture.Cache())(t).Dir, "images"), filepath.Join(dir, "images")))
	}
	return dir
}

// wakeOnEarlierRunsc upgrades to a runsc that can restore nothing, with today's installed beside it. It leaves the
// sandbox hibernated, and today's runsc removed again.
func wakeOnEarlierRunsc(t *testing.T, s *server, b box, refuseRestores string) {
	earlier := filepath.Join(cacheWithOnlyImages(t, s), "bin", "earlier")
	check(t, os.Symlink(filepath.Dir(must(fixture.Runsc())(t)), earlier))
	newer := restartOnFakeUpgrade(t, s, 997, refuseRestores)
	wantEqual(t, "on the version that saved it", b.sh("cat how /dev/shm/file"), "wake\nmemory")

	// After an adoption too, the guest is saved by the version that it runs on.
	s.Stop(syscall.SIGKILL)
	check(t, s.Start())
	saved := must(s.Client.CreateSnapshot(t.Context(), b.ID, client.SnapshotRequest{}))(t)
	wantEqual(t, "its snapshot names the newer version", saved.VMMVersion == newer, false)
	check(t, s.Client.DeleteSnapshot(t.Context(), saved.ID))
	b.hibernate()
	check(t, os.Remove(earlier))
}

func testAnotherVMM(t *testing.T, s *server) {
	b := create(t, s.Client, client.CreateRequest{Template: "base", Env: map[string]string{"KEPT": "variable"}})
	b.sh("echo disk > file; echo memory > /dev/shm/file; mkdir -p /etc/cubby/after-restore.d; cd $_; echo 'echo $CUBBY_RESTORE > /workspace/how' > hook; chmod +x hook")
	const look = "echo $(cat how file /dev/shm/* 2>/dev/null) $KEPT"
	const refuseRestores = `case "$*" in *-incoming* | *" restore "*) echo cannot load >&2; exit 1; esac`
	b.hibernate()
	if host.Driver == "gvisor" {
		wakeOnEarlierRunsc(t, s, b, refuseRestores)
	}
	older := restartOnFakeUpgrade(t, s, 998, "")
	if host.Capabilities.SurvivesUpgrades {
		wantEqual(t, "on one that can restore it", b.sh(look), "wake disk memory variable")
	} else {
		wantEqual(t, "on any other", b.sh(look), "boot disk variable")
	}
	b.hibernate()
	restartOnFakeUpgrade(t, s, 998, refuseRestores)
	wantError(t, b.write("file", "x"), 500, client.CodeInternal, "cannot load")
	newer := restartOnFakeUpgrade(t, s, 999, refuseRestores)
	wantEqual(t, "on one that cannot", b.sh(look), "boot disk variable")
	woken := b.events("woken")
	wantContains(t, "the event", woken[len(woken)-1].Reason, "without its memory", fmt.Sprintf("%s %s could not restore what %s had saved", host.Driver, newer, older))
	b.delete()
	s.Stop(syscall.SIGTERM)
	s.Env = nil
	check(t, s.Start())
}

func testAnotherProcessor(t *testing.T, s *server) {
	onlyInFullRun(t)
	b := create(t, s.Client, onBase)
	b.sh("echo disk > file; echo memory > /dev/shm/file")
	b.hibernate()
	records := must(sql.Open("sqlite", filepath.Join(s.DataDir(), "cubby.db")+"?_pragma=busy_timeout(10000)"))(t)
	defer records.Close()
	must(records.ExecContext(t.Context(), "UPDATE snapshots SET platform = json_set(platform, '$.cpu', 'an older one')"))(t)
	wantEqual(t, "what it has", b.sh("cat file; ls /dev/shm"), "disk")
	wantContains(t, "the event", b.events("woken")[0].Reason, `saved on the processor "an older one"`)
}

func testMove(t *testing.T, s *server) {
	rebuild := func(version string) {
		buildTemplate(t, s.Client, client.BuildRequest{Spec: client.TemplateSpec{Name: "app", Base: "base", Env: map[string]string{"VERSION": version}}})
	}
	rebuild("1")
	newVolume(t, s.Client, "state", 16)
	b := create(t, s.Client, withVolume(client.CreateRequest{Template: "app", Persistent: true}, client.VolumeMount{Name: "state"}))
	b.hibernate()
	rebuild("2")
	const look = "echo $VERSION $(ls) $(ls /mnt/state)"
	wantEqual(t, "until it is moved", b.sh("touch own /mnt/state/kept; "+look), "1 own kept")
	wantEqual(t, "moved", b.reset(client.ResetRequest{Template: "app"}).BootMode+" "+b.sh(look), "restore 2 kept")
	wantEqual(t, "generations: base's, and the new one", s.count(t, "generations"), 2)
}

func testMandatoryReasons(t *testing.T, s *server) {
	s.Stop(syscall.SIGTERM)
	s.Flags = append(s.Flags, "--require-reasons")
	check(t, s.Start())
	ctx, c, b := t.Context(), s.Client, create(t, s.Client, onBase)
	for _, err := range []error{
		errorOf(c.CreateSandbox(ctx, client.CreateRequest{Template: "base", Persistent: true, Reason: " "})),
		errorOf(c.CreateSandbox(ctx, autosaving)),
		errorOf(c.Fork(ctx, b.ID, client.ForkRequest{HibernateAfterSeconds: 9})),
		errorOf(c.ChangeLifecycle(ctx, b.ID, client.LifecycleChange{Persistent: new(true)})),
		errorOf(c.Hibernate(ctx, b.ID, client.HibernateRequest{})),
		errorOf(c.CreateSnapshot(ctx, b.ID, client.SnapshotRequest{})),
		errorOf(c.CreateVolume(ctx, client.VolumeRequest{Name: "a"})),
	} {
		wantError(t, err, 400, client.CodeReasonRequired)
	}
	must(c.Hibernate(ctx, b.ID, client.HibernateRequest{Reason: "a login"}))(t)
	wantError(t, errorOf(c.ChangeSnapshot(ctx, b.savePoints()[0].ID, client.SnapshotChange{})), 400, client.CodeReasonRequired)
}

// mountOwnDisk makes the data folder in home a file system of its own, and returns it with a way to mount it again.
func mountOwnDisk(t *testing.T, home, size string) (data string, mount func() error) {
	t.Helper()
	data, image := filepath.Join(home, "data"), filepath.Join(home, "disk")
	mount = func() error {
		// A guest that another test is starting has a copy of every mount. While that lasts, this would be the old
		// file system again.
		fixture.Eventually(t, "no loop device has the disk", func() bool {
			devices, _ := exec.Command("losetup", "--associated", image).Output() // then the mount fails too
			return len(devices) == 0
		})
		return exec.Command("mount", "-o", "loop,commit=600", image, data).Run()
	}
	check(t, os.Mkdir(data, 0o700))
	if err := exec.Command("mke2fs", "-q", "-t", "ext4", "-m", "0", image, size).Run(); err != nil {
		t.Skipf("a disk of its own needs mke2fs: %v", err)
	}
	if err := mount(); err != nil {
		t.Skipf("a disk of its own needs root and a loop device: %v", err)
	}
	t.Cleanup(func() { check(t, syscall.Unmount(data, syscall.MNT_DETACH)) })
	return data, mount
}

// A file system that is shut down with no flush loses all that was not synced, as in a power cut.
func TestPowerCut(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	data, mount := mountOwnDisk(t, home, "6G")
	s := startServer(t, home)
	newVolume(t, s.Client, "live", 16)
	newVolume(t, s.Client, "hibernated", 16)
	plain, task := create(t, s.Client, autosaving), create(t, s.Client, onBase)
	writer := create(t, s.Client, withVolume(autosaving, client.VolumeMount{Name: "live", MountPath: "/data"}))
	hibernated := create(t, s.Client, withVolume(onBase, client.VolumeMount{Name: "hibernated", MountPath: "/data"}))
	for _, b := range []box{plain, writer, hibernated} {
		b.sh("mkdir -p /data; echo saved | tee file /dev/shm/file > /data/file")
	}
	hibernated.hibernate()
	plain.autosave()
	writer.autosave()
	plain.sh("echo lost > file")
	// In place, so that the host's file system has no reason to commit the file's new time.
	writer.sh("printf 'newer' | dd of=/data/file conv=notrunc,fsync status=none")

	const shutDown, noLogFlush = 0x8004587d, 2
	root := must(os.Open(data))(t)
	check(t, syscall.Kill(s.PID(), syscall.SIGSTOP))
	machines := fixture.ProcessesIn(data)
	check(t, unix.IoctlSetPointerInt(int(root.Fd()), shutDown, noLogFlush))
	check(t, root.Close())
	s.Stop(syscall.SIGKILL)
	for _, pid := range machines {
		check(t, syscall.Kill(pid, syscall.SIGKILL))
	}
	fixture.Eventually(t, "the disk is unmounted", func() bool { return syscall.Unmount(data, 0) == nil })
	check(t, mount())
	// A host that has lost power has also booted again.
	for _, marker := range must(filepath.Glob(filepath.Join(data, "volumes/*/writer.json")))(t) {
		check(t, os.WriteFile(marker, []byte(`{"version": 1, "boot": "an earlier one"}`), 0o600))
	}

	check(t, s.Start())
	plain.awaitEvent("recovered", 0)
	writer.awaitEvent("recovered", 0)
	const look = "echo $(cat file /dev/shm/* /data/file 2>/dev/null)"
	wantEqual(t, "with autosave", plain.sh(look), "saved saved saved")
	wantEqual(t, "with a volume that has moved on", writer.sh(look), "saved newer")
	wantEqual(t, "hibernated", hibernated.sh(look), "saved saved saved")
	wantEqual(t, "a task", task.get().Status, "failed")
}
