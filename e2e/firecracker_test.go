package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"cubby/e2e/fixture"
	"cubby/internal/machine/firecracker"
	"cubby/internal/machine/vmm"
)

func TestAServerThatCannotHaveFirecrackerSaysWhy(t *testing.T) {
	says := func(words string) string { return "#!/bin/sh\necho " + words }
	for want, files := range map[string]map[string]string{
		"firecracker is not installed":   {},
		"the jailer is neither beside":   {"firecracker": says("Firecracker v1.16.1")},
		"is version 1.16.1, and":         {"firecracker": says("Firecracker v1.16.1"), "jailer": says("Jailer v1.15.1")},
		"which this Cubby does not know": {"firecracker": says("Firecracker v1.9.0"), "jailer": says("Jailer v1.9.0")},
	} {
		env := append(fixture.Environment(t.TempDir()), "CUBBY_FIRECRACKER="+writeFiles(t, files), "PATH=/usr/bin:/usr/sbin")
		serve := newProgram(t, filepath.Join(programs, "cubby"), env, "serve", "--driver", "firecracker", "--listen", "127.0.0.1:0", "--dns", shop.DNSAddr().String())
		serve.exits(t, 1)
		wantContains(t, "the refusal", serve.stderr.String(), want, "docs/guides/host.md", vmm.WhyNoKVM())
	}
}

// bootSystemd returns a function that runs a command beside the service, as its operator would.
func bootSystemd(t *testing.T) func(cmd string) *program {
	jailed := must(firecracker.Find(""))(t)
	group := must(os.MkdirTemp("/sys/fs/cgroup", "systemd"))(t)
	check(t, os.WriteFile("/sys/fs/cgroup/cgroup.subtree_control", []byte("+cpu +memory +pids"), 0))
	inGroup := must(os.Open(group))(t)
	defer inGroup.Close()
	system := exec.Command("unshare", "--cgroup", "--mount-proc", "sh", "testdata/systemd.sh", programs, jailed.Firecracker, jailed.Jailer, t.TempDir())
	system.Env, system.Stderr = append(os.Environ(), "CUBBY_DNS="+shop.DNSAddr().String()), os.Stderr
	system.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWUTS, UseCgroupFD: true, CgroupFD: int(inGroup.Fd())}
	check(t, system.Start())
	env := []string{"PATH=/usr/local/bin:/usr/bin", "XDG_CONFIG_HOME=/etc", "CUBBY_DATA_DIR=/var/lib/cubby", "CUBBY_CACHE_DIR=/var/cache/cubby", "CUBBY_DRIVER=firecracker",
		"CUBBY_DNS=" + shop.DNSAddr().String()}
	shell := func(cmd string) *program {
		p := &program{Cmd: exec.Command("nsenter", "--target", fmt.Sprint(system.Process.Pid), "--mount", "--pid", "sh", "-ec", cmd)}
		p.Env, p.Stdout, p.Stderr = env, &p.stdout, &p.stderr
		return p
	}
	t.Cleanup(func() {
		if journal := shell("journalctl --lines 60"); t.Failed() {
			t.Log(journal.Run(), &journal.stdout)
		}
		check(t, system.Process.Kill())
		_ = system.Wait()
	})
	return shell
}

func TestTheServiceKeepsItsGuestsThroughRestarts(t *testing.T) {
	if os.Getenv(fixture.KVMVariable) != fixture.EmulatedHost || host.Driver != firecracker.Name {
		t.Skip("it boots systemd and installs Cubby there, so only make test-firecracker's emulated host runs it")
	}
	shell := bootSystemd(t)
	sh := func(cmd string) string { return strings.TrimSpace(shell(cmd).exits(t, 0)) }
	listens := func() bool {
		return shell(`grep -qw "$(systemctl show --value --property MainPID cubby)" /var/lib/cubby/server.json`).Run() == nil
	}
	fixture.Eventually(t, "the service listens", listens)
	wantEqual(t, "complaints about the unit", sh("systemd-analyze verify /etc/systemd/system/cubby.service 2>&1"), "")
	t.Log("cubby doctor:\n" + sh("cubby doctor"))
	id := sh("cubby sandbox create --template base --offline")
	sh("cubby sandbox exec " + id + " -- sh -c 'echo kept > /dev/shm/file'")
	const guests = "cd /sys/fs/cgroup/system.slice/cubby.service; cat cubby-*/cgroup.procs"
	before := sh(guests)
	for _, cmd := range []string{"systemctl restart cubby", "systemctl kill --kill-whom main --signal KILL cubby; rm /var/lib/cubby/server.json"} {
		sh(cmd)
		fixture.Eventually(t, "the service listens again", listens)
		wantEqual(t, "after "+cmd, sh("cubby sandbox exec "+id+" -- cat /dev/shm/file")+" "+sh(guests), "kept "+before)
	}
	sh("cubby sandbox delete " + id)
	wantEqual(t, "groups that are left", sh("find /sys/fs/cgroup -name 'cubby-*'"), "")
}
