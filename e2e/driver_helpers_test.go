package e2e

import (
	"strings"
	"testing"

	"cubby/client"
	"cubby/e2e/fixture"
)

// wantGuestKernel checks a release that a guest has reported.
func wantGuestKernel(t *testing.T, release string, linux bool) {
	t.Helper()
	// A host may run the same package, as the emulated one does.
	if isPackage := strings.Contains(release, "cloud-amd64"); release == "" || (release == host.Kernel && !isPackage) || isPackage != linux {
		t.Errorf("the guest's kernel is %q, and the host's %q", release, host.Kernel)
	}
}

// execThroughACrash returns the error of a command whose guest's kernel fails, and the words for that failure.
func (b box) execThroughACrash() (words string, err error) {
	if host.Capabilities.Linux {
		return "kernel panicked", errorOf(b.c.Exec(b.t.Context(), b.ID, client.ExecRequest{Cmd: "echo c > /proc/sysrq-trigger"}))
	}
	result := make(chan error, 1)
	go func() { result <- errorOf(b.c.Exec(b.t.Context(), b.ID, client.ExecRequest{Cmd: "sleep 1000"})) }()
	fixture.Eventually(b.t, "it runs", func() bool { return b.sh(countSleepProcesses) == "1" })
	shared.killMachines(b.t, b.ID)
	return "was killed", <-result
}
