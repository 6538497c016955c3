package firecracker

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"

	"cubby/internal/core"
	"cubby/internal/machine"
	"cubby/internal/machine/cgroup"
	"cubby/internal/machine/vmm"
)

// Lacking returns all that this user and host lack for Firecracker, each as a cause, a semicolon and a remedy.
func Lacking() error {
	var problems []error
	if why := vmm.WhyNoKVM(); why != "" {
		problems = append(problems, errors.New(why))
	}
	if os.Geteuid() != 0 {
		problems = append(problems, errors.New("the jailer needs root; run the server as root"))
	}
	if !cgroup.IsUnified() {
		problems = append(problems, errors.New("the host's control groups are not version 2; "+
			"boot it with systemd.unified_cgroup_hierarchy=1"))
	}
	if _, err := os.Stat(tunDevice); err != nil {
		problems = append(problems, errors.New("this host has no "+tunDevice+"; "+
			"run modprobe tun, or in a container, pass the device in"))
	}
	return errors.Join(problems...)
}

// Probe implements machine.Driver.
func (d *Driver) Probe(ctx context.Context, kernel string) (machine.Info, error) {
	version, err := d.Version(ctx)
	if err != nil {
		return machine.Info{}, core.Errorf(core.CodeIsolationUnavailable, "%v", err)
	}
	failure, err := d.kvm.Failure(version, func() (string, error) { return d.bootOnKVM(ctx, kernel) })
	if err != nil {
		return machine.Info{}, err
	}
	if failure != "" {
		return machine.Info{}, core.Errorf(core.CodeIsolationUnavailable, "%s", failure)
	}
	// Firecracker's saved state is partly KVM's, and may not load on another host kernel.
	vmmVersion := version + " on Linux " + machine.HostKernel()
	platform := core.Platform{Driver: Name, VMM: vmmVersion, CPU: machine.Processor()}
	return machine.Info{
		Platform:     platform,
		Isolation:    core.KVM,
		Fingerprint:  fmt.Sprintln(snapshotVersion, platform, kernelArguments, noNesting),
		Capabilities: machine.Capabilities{Linux: true, SharedMemory: true, RateLimits: true},
	}, nil
}

// bootOnKVM boots a bare kernel, and returns why that failed, if it did. The boot tests the jail and the trace too.
func (d *Driver) bootOnKVM(ctx context.Context, kernel string) (failure string, err error) {
	dir, err := os.MkdirTemp("", "cubby-probe-")
	if err != nil {
		return "", err
	}
	defer removeOnError(dir, &err)
	j := jail{dir: dir, hardware: hardware{CPU: 1, MemoryMB: 256}, files: []file{{name: kernelFile, source: kernel}}}
	m, err := d.start(ctx, j)
	if err != nil {
		return "", err
	}
	if err := m.api.configureProcessor(ctx, j.hardware, ""); err != nil {
		return "", m.failStart(ctx, err)
	}
	if err := m.startGuest(ctx, j.hardware, m.api.boot, nil); err != nil {
		return "", m.failStart(ctx, err)
	}
	if lacksSeccomp(m.process.PID) {
		return d.Firecracker + " has no seccomp filter, as a debug build has not" + installRelease, m.Destroy()
	}
	failure, err = m.process.AwaitProbe(ctx)
	return failure, errors.Join(err, m.Destroy())
}

// lacksSeccomp reports whether a running process has no seccomp filters but those that it inherited from the server.
func lacksSeccomp(pid int) bool {
	filters := seccompFilters(fmt.Sprintf("/proc/%d/status", pid))
	return filters != "" && filters == seccompFilters("/proc/self/status")
}

// seccompFilters returns the count of filters in a process's status file, or "" if it is unknown.
func seccompFilters(statusPath string) string {
	status, _ := os.ReadFile(statusPath) // the probe reports a process that has ended
	_, rest, _ := bytes.Cut(status, []byte("\nSeccomp_filters:"))
	count, _, _ := bytes.Cut(rest, []byte("\n"))
	return string(count)
}
