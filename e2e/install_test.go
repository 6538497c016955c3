package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"cubby/e2e/fixture"
	"cubby/internal/machine/image"
	"cubby/internal/sys/local"
)

func runTool(t *testing.T, dir string, env []string, argv ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", argv, err, output)
	}
}

// runWithoutServer runs tasks at once with no server configured, and checks that they leave none behind.
func runWithoutServer(t *testing.T, cubby, home string, tasks int, adjust func(*program)) {
	t.Helper()
	task, dataDir := filepath.Join(home, "task.py"), filepath.Join(home, "data")
	check(t, os.WriteFile(task, []byte("import platform\nopen('out/kernel', 'w').write(platform.release())\n"), 0o644))
	t.Cleanup(func() { check(t, fixture.RemoveMachines(dataDir)) })
	var runs []*program
	for i := range tasks {
		run := newProgram(t, cubby, fixture.Environment(home), "run", task, "--template", "base", "--offline", "--dns", shop.DNSAddr().String(), "--out", fmt.Sprint("out", i))
		run.Dir = home
		adjust(run)
		check(t, run.Start())
		runs = append(runs, run)
	}
	for i, run := range runs {
		run.exits(t, 0)
		wantGuestKernel(t, readFile(t, home, fmt.Sprint("out", i), "kernel"), !strings.Contains(run.stderr.String(), "isolation gvisor"))
	}
	fixture.Eventually(t, "the server has exited", func() bool { return !local.Locked(dataDir) })
	wantEqual(t, "machines", len(must(os.ReadDir(filepath.Join(dataDir, "machines")))(t)), 0)
}

// hibernateWithoutServer hibernates a sandbox with no server configured. The server that the CLI starts exits,
// and a second server wakes the sandbox.
func hibernateWithoutServer(t *testing.T, cubby, home string, adjust func(*program)) {
	t.Helper()
	command := func(args ...string) string {
		run := newProgram(t, cubby, append(fixture.Environment(home), "CUBBY_DNS="+shop.DNSAddr().String()), args...)
		run.Dir = home
		adjust(run)
		return strings.TrimSpace(run.exits(t, 0))
	}
	exited := func() bool { return !local.Locked(filepath.Join(home, "data")) }
	command("volume", "create", "data")
	id := command("sandbox", "create", "--template", "base", "--offline", "--volume", "data")
	command("sandbox", "exec", id, "--", "sh", "-c", "echo kept | tee /dev/shm/file /mnt/data/file")
	command("sandbox", "hibernate", id)
	fixture.Eventually(t, "the server has exited", exited)
	wantEqual(t, "after a wake", command("sandbox", "exec", id, "--", "cat", "/dev/shm/file", "/mnt/data/file"), "kept\nkept")
	command("sandbox", "delete", id)
	fixture.Eventually(t, "the next has exited", exited)
}

func TestInstalledFromAClone(t *testing.T) {
	checkout := must(filepath.Abs(".."))(t)
	if _, err := os.Stat(filepath.Join(checkout, ".git")); err != nil {
		t.Skip("this is not a git checkout, so there is nothing to clone")
	}
	home := t.TempDir()
	runTool(t, home, nil, "git", "clone", "--quiet", "file://"+checkout, "clone")
	runTool(t, filepath.Join(home, "clone"), []string{"GOBIN=" + filepath.Join(home, "bin")}, "go", "install", "./cmd/...")
	check(t, os.RemoveAll(filepath.Join(home, "clone")))
	runWithoutServer(t, filepath.Join(home, "bin/cubby"), home, 3, func(*program) {})
}

func TestInstalledFromARelease(t *testing.T) {
	dist := t.TempDir()
	runTool(t, "..", nil, "scripts/release.sh", "1.2.3", dist)
	t.Run("archive", func(t *testing.T) {
		home := t.TempDir()
		runTool(t, home, nil, "tar", "xf", filepath.Join(dist, "cubby-1.2.3-linux-amd64.tar.gz"))
		// Through a link, as from a folder on PATH.
		cubby := filepath.Join(home, "cubby")
		check(t, os.Symlink(filepath.Join(home, "cubby-1.2.3/bin/cubby"), cubby))
		wantEqual(t, "version", newProgram(t, cubby, nil, "version").exits(t, 0), "cubby 1.2.3\n")
		runWithoutServer(t, cubby, home, 1, func(*program) {})
	})
	t.Run("Debian package, for an ordinary user", func(t *testing.T) {
		home := must(os.MkdirTemp("", "cubby-user-"))(t)
		t.Cleanup(func() { check(t, os.RemoveAll(home)) })
		runTool(t, home, nil, "dpkg-deb", "--extract", filepath.Join(dist, "cubby_1.2.3_amd64.deb"), "root")
		cubby, asUser := filepath.Join(home, "root/usr/bin/cubby"), asOrdinaryUser(t, home)
		runWithoutServer(t, cubby, home, 1, asUser)
		hibernateWithoutServer(t, cubby, home, asUser)
		if runsc, err := fixture.Runsc(); err == nil {
			copied := filepath.Join(home, "runsc")
			check(t, os.WriteFile(copied, []byte(readFile(t, runsc)), 0o755))
			refused := newProgram(t, cubby, append(fixture.Environment(home), "CUBBY_RUNSC="+copied), "serve", "--driver", "gvisor", "--listen", "127.0.0.1:0", "--prepare", "none")
			refused.Dir = home
			asUser(refused)
			refused.exits(t, 1)
			wantContains(t, "gVisor, without root", refused.stderr.String(), "only for root; run the server as root")
		}
	})
}

// asOrdinaryUser gives home to a user with no privileges, unless the test has none already.
func asOrdinaryUser(t *testing.T, home string) func(*program) {
	const nobody = 65534
	if os.Geteuid() != 0 {
		return func(*program) {}
	}
	// That user cannot read root's cache, so it gets a copy.
	base, cache := must(fixture.Image(image.Base))(t), filepath.Join(home, "cache")
	check(t, os.CopyFS(filepath.Join(cache, "images", image.Base.ID()), os.DirFS(base.Dir)))
	check(t, filepath.WalkDir(home, func(path string, _ fs.DirEntry, _ error) error { return os.Lchown(path, nobody, nobody) }))
	return func(p *program) {
		p.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		p.Env = append(p.Env, "CUBBY_CACHE_DIR="+cache, "HOME="+home, "PATH=/usr/bin:/bin", "CUBBY_DRIVER=auto")
	}
}
