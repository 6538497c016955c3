package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"cubby/client"
	"cubby/e2e/fixture"
)

// restartWith starts a server again, with flags that replace those of its last restart.
func (s *server) restartWith(t *testing.T, flags ...string) error {
	t.Helper()
	s.Stop(syscall.SIGTERM)
	s.Flags = slices.Concat([]string{"--prepare", "none"}, flags)
	return s.Start()
}

func TestChangingDrivers(t *testing.T) {
	if host.Driver != "gvisor" {
		t.Skip("it needs both drivers, and so runs with the suite on gVisor")
	}
	t.Parallel()
	ctx, s := t.Context(), startServer(t, t.TempDir(), "--driver", "qemu")
	c := s.Client
	newVolume(t, c, "of-a-vm", 16)
	newVolume(t, c, "of-gvisor", 16)
	ofAVM, ofGVisor := withVolume(onBase, client.VolumeMount{Name: "of-a-vm"}), withVolume(onBase, client.VolumeMount{Name: "of-gvisor"})
	create(t, c, ofAVM).delete()
	vm, hibernated := create(t, c, onBase), create(t, c, onBase)
	vm.sh("echo memory > /dev/shm/file")
	taken := vm.snapshot("")
	hibernated.sh("echo memory > /dev/shm/file")
	hibernated.hibernate()

	check(t, s.restartWith(t, "--driver", "gvisor"))
	wantEqual(t, "a VM that ran goes on", vm.sh("cat /dev/shm/file")+" "+vm.get().Driver, "memory qemu")
	fresh := create(t, c, ofGVisor)
	fresh.sh("echo kept | tee file > /mnt/of-gvisor/file")
	for _, err := range []error{
		errorOf(c.CreateSandbox(ctx, client.CreateRequest{FromSnapshot: taken.ID})),
		errorOf(c.Wake(ctx, hibernated.ID)),
		errorOf(c.Fork(ctx, vm.ID, client.ForkRequest{})),
		errorOf(c.Reset(ctx, vm.ID, client.ResetRequest{})),
	} {
		wantError(t, err, 409, client.CodeConflict, "saved by the qemu driver, and gvisor cannot restore it", "--driver qemu")
	}
	wantEqual(t, "after a reset that was refused", vm.sh("cat /dev/shm/file"), "memory")
	must(c.CloneVolume(ctx, "of-a-vm", client.VolumeCloneRequest{Name: "clone"}))(t)
	for _, request := range []client.CreateRequest{ofAVM, withVolume(onBase, client.VolumeMount{Name: "clone", ReadOnly: true})} {
		wantError(t, errorOf(c.CreateSandbox(ctx, request)), 409, client.CodeConflict, "has been written by a VM")
	}
	must(c.ResetVolume(ctx, "of-a-vm"))(t)
	create(t, c, ofAVM).delete()
	fresh.delete()
	vm.delete()

	check(t, s.restartWith(t, "--driver", "qemu", "--min-isolation", "emulated"))
	wantEqual(t, "with its own driver again", hibernated.sh("cat /dev/shm/file"), "memory")
	wantEqual(t, "a VM takes gVisor's volume", create(t, c, ofGVisor).sh("cat /mnt/of-gvisor/file"), "kept")
}

func TestAutoAndTheMinimumIsolation(t *testing.T) {
	if host.Driver != "gvisor" {
		t.Skip("it needs both drivers, and so runs with the suite on gVisor")
	}
	t.Parallel()
	s := startServer(t, t.TempDir(), "--driver", "auto")
	first := create(t, s.Client, onBase)
	if first.Isolation == "kvm" {
		t.Skip("this host has working KVM, so auto takes that, and every minimum is met")
	}
	wantEqual(t, "auto without KVM", first.Driver+" "+first.Isolation, "gvisor gvisor")
	first.sh("echo memory > /dev/shm/file")
	wantContains(t, "a minimum that the driver cannot meet", fmt.Sprint(s.restartWith(t, "--driver", "gvisor", "--min-isolation", "kvm")), "gives only gvisor")

	check(t, s.restartWith(t, "--driver", "auto", "--min-isolation", "kvm"))
	wantError(t, errorOf(s.Client.CreateSandbox(t.Context(), onBase)), 409, client.CodeIsolationUnavailable, "--min-isolation is kvm", "/dev/kvm")
	wantError(t, first.write("file", "x"), 409, client.CodeIsolationUnavailable, "--min-isolation is kvm")
	wantEqual(t, "processes", len(fixture.ProcessesIn(s.DataDir())), 0)
	check(t, s.restartWith(t, "--driver", "auto", "--min-isolation", "gvisor"))
	wantEqual(t, "what was not adopted has lost nothing", first.sh("cat /dev/shm/file"), "memory")

	s.Env = []string{"CUBBY_RUNSC=" + filepath.Join(s.Home, "absent")}
	wantContains(t, "with no runsc", fmt.Sprint(s.restartWith(t, "--driver", "gvisor")), "absent is not installed; install gVisor")
	testALostBoundaryStopsTheServer(t, s, first)
}

// The server is stopped, and its host has lost runsc. The sandbox has "memory" in /dev/shm/file.
func testALostBoundaryStopsTheServer(t *testing.T, s *server, b box) {
	withoutRunsc, machine := s.Env, fixture.ProcessesIn(s.MachineDir(b.ID))
	lost := []string{"has run with isolation gvisor", "gives only emulated", "/dev/kvm"}
	for _, flags := range [][]string{{"--driver", "auto"}, {"--driver", "qemu"}, {"--driver", "auto", "--min-isolation", "gvisor"}} {
		check(t, os.Remove(filepath.Join(s.Home, "log")))
		wantContains(t, fmt.Sprint(flags), fmt.Sprint(s.restartWith(t, flags...)), append(lost, "--min-isolation emulated")...)
	}
	// A folder from before the file goes by its records.
	check(t, os.Remove(filepath.Join(s.DataDir(), "isolation.json")))
	doctor := exec.CommandContext(t.Context(), filepath.Join(s.Programs, "cubby"), "doctor")
	doctor.Env = slices.Concat(fixture.Environment(s.Home), withoutRunsc, []string{"CUBBY_DRIVER=auto", "CUBBY_DNS=" + s.DNS})
	said, _ := doctor.CombinedOutput() // its exit code is checked below
	wantEqual(t, "doctor's exit code", doctor.ProcessState.ExitCode(), 1)
	wantContains(t, "doctor", string(said), append(lost, "absent is not installed", "CUBBY_MIN_ISOLATION=emulated")...)

	wantEqual(t, "the machine is still there", len(machine) > 0 && slices.Equal(fixture.ProcessesIn(s.MachineDir(b.ID)), machine), true)
	s.Env = nil
	check(t, s.restartWith(t, "--driver", "auto"))
	wantEqual(t, "after the refusals", b.sh("cat /dev/shm/file"), "memory")
	b.delete()

	s.Env = withoutRunsc
	check(t, s.restartWith(t, "--driver", "auto", "--min-isolation", "emulated"))
	check(t, s.restartWith(t, "--driver", "auto"))
	wantEqual(t, "once accepted", must(s.Client.GetHost(t.Context()))(t).Isolation, "emulated")
	testNoCredentialEntersEmulation(t, s)
}

// The server runs under --driver auto, on a host that can only emulate.
func testNoCredentialEntersEmulation(t *testing.T, s *server) {
	wantRefusal := func(err error, credential string) {
		t.Helper()
		wantError(t, err, 409, client.CodeIsolationUnavailable, "gives them no", credential, "--driver qemu")
	}
	password := map[string]string{"SHOP_PASSWORD": "hunter2"}
	withPassword := onBase
	withPassword.Env = password
	wantRefusal(errorOf(s.Client.CreateSandbox(t.Context(), withPassword)), "SHOP_PASSWORD")

	b := create(t, s.Client, onBase)
	cookies := strings.NewReader(`[{"name": "s", "value": "v", "domain": "shop.example"}]`)
	wantRefusal(errorOf(s.Client.ImportCookies(t.Context(), b.ID, cookies, "")), "cookies")
	command := client.ExecRequest{Cmd: "true", Env: password}
	wantRefusal(errorOf(s.Client.Exec(t.Context(), b.ID, command)), "SHOP_PASSWORD")
	wantRefusal(errorOf(s.Client.StartCommand(t.Context(), b.ID, command)), "SHOP_PASSWORD")

	spec := writeFiles(t, map[string]string{"leaky.yaml": "name: leaky\nbase: base\nenv: {NPM_TOKEN: hunter2}\n"})
	build := s.cubby(t, "template", "build", spec+"/leaky.yaml")
	build.exits(t, 1)
	wantContains(t, "a template's build", build.stderr.String(), "gives them no", "NPM_TOKEN")
}
