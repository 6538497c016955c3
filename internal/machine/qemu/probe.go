package qemu

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"cubby/internal/disk"
	"cubby/internal/machine"
	"cubby/internal/sandbox"
)

const (
	probeName    = "kvm-probe.json"
	probeVersion = 1
	// probeLimit is some ten times what a working KVM needs.
	probeLimit = 6 * time.Second
)

type probeResult struct {
	Version int `json:"version"`
	// Circumstances are those under which the answer holds.
	Circumstances string `json:"circumstances"`
	QEMU          string `json:"qemu"`
	KVM           bool   `json:"kvm"`
	Note          string `json:"note,omitempty"`
}

// Probe implements machine.Driver.
func (d *Driver) Probe(ctx context.Context, kernel string) (machine.Info, error) {
	probed, err := d.probe(ctx, kernel)
	if err != nil {
		return machine.Info{}, err
	}
	info := machine.Info{Platform: sandbox.Platform{Driver: Name, VMM: probed.QEMU, CPU: processorOf(probed.KVM)}, Isolation: sandbox.Emulated, Note: probed.Note}
	info.Capabilities = machine.Capabilities{Linux: true, SharedMemory: true, SurvivesUpgrades: true}
	if probed.KVM {
		info.Isolation = sandbox.KVM
	}
	info.Fingerprint = fmt.Sprintln(snapshotVersion, probed.QEMU, probed.KVM, machine.Processor(), argumentsFor(probed.KVM))
	return info, nil
}

// ForgetProbe removes a cache's answer, so that the next driver probes again.
func ForgetProbe(cacheDir string) error { return os.RemoveAll(filepath.Join(cacheDir, probeName)) }

func (d *Driver) probe(ctx context.Context, kernel string) (probeResult, error) {
	version, err := d.knownVersion(ctx)
	if err != nil {
		return probeResult{}, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.probed != nil {
		return *d.probed, nil
	}
	result := probeResult{Version: probeVersion, QEMU: version}
	if result.Note = whyKVMWillNotOpen(); result.Note == "" {
		if result, err = d.probeKVM(ctx, kernel, result); err != nil {
			return probeResult{}, err
		}
	}
	d.probed = &result
	return result, nil
}

func (d *Driver) probeKVM(ctx context.Context, kernel string, result probeResult) (probeResult, error) {
	bootID, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // without it, the answer is only kept longer
	result.Circumstances = fmt.Sprint(strings.TrimSpace(string(bootID)), " ", result.QEMU, " ", os.Geteuid())
	path := filepath.Join(d.cacheDir, probeName)
	var cached probeResult
	if d.cacheDir != "" && disk.ReadManifest(path, probeVersion, &cached) == nil && cached.Circumstances == result.Circumstances {
		return cached, nil
	}
	failure, err := d.bootOnKVM(ctx, kernel)
	if err != nil {
		return probeResult{}, err
	}
	result.KVM, result.Note = failure == "", failure
	if d.cacheDir != "" {
		_ = disk.WriteManifest(path, result) // a cache that cannot be written costs one more probe
	}
	return result, nil
}

func whyKVMWillNotOpen() string {
	device, err := os.OpenFile(kvmDevice, os.O_RDWR, 0)
	switch {
	case errors.Is(err, os.ErrPermission):
		return "this user may not open " + kvmDevice + "; add it to the kvm group, and log in again"
	case err != nil:
		return "this host has no " + kvmDevice + "; use bare metal, or a cloud VM with nested virtualisation"
	}
	_ = device.Close() // only opened
	return ""
}

// bootOnKVM boots the kernel with no root, and returns "" if it gets as far as
// missing one. Some hosts' KVM answers every request, and cannot run a stock kernel.
func (d *Driver) bootOnKVM(ctx context.Context, kernel string) (failure string, err error) {
	dir, err := os.MkdirTemp("", "cubby-probe-")
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, d.Remove(dir)) }()
	c := d.newCommand(dir)
	c.addProcessor(true)
	c.add("-machine", boardOptions, "-m", "256")
	c.addKernel(kernel)
	c.err = errors.Join(c.err, giveToVMM(dir))
	p, err := c.start()
	if err != nil {
		return "", err
	}
	const remedy = "; use bare metal, or a cloud VM with nested virtualisation"
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case <-time.After(probeLimit):
		return fmt.Sprintf("%s opens, but a kernel did not boot on it within %v%s", kvmDevice, probeLimit, remedy), nil
	case <-p.Done():
	}
	if strings.Contains(p.output.Last(100), "Unable to mount root fs") {
		return "", nil
	}
	return fmt.Sprintf("a kernel did not boot on %s (%v)%s", kvmDevice, p.cause(), remedy), nil
}

var versionPattern = regexp.MustCompile(`version (\d+\.\d+\.\d+)`)

// knownVersion asks QEMU only once.
func (d *Driver) knownVersion(ctx context.Context) (_ string, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.version == "" {
		d.version, err = d.Version(ctx)
	}
	return d.version, err
}

// Version returns QEMU's version, or an error if it is too old.
func (d *Driver) Version(ctx context.Context) (string, error) {
	output, err := exec.CommandContext(ctx, d.program, "--version").Output()
	if err != nil {
		return "", fmt.Errorf("%s --version: %w", d.program, err)
	}
	match := versionPattern.FindStringSubmatch(string(output))
	if match == nil {
		return "", fmt.Errorf("%s does not say which version of QEMU it is", d.program)
	}
	if !atLeast(match[1], 7, 2) {
		return "", fmt.Errorf("%s is QEMU %s, and Cubby needs 7.2 or later", d.program, match[1])
	}
	return match[1], nil
}

func atLeast(version string, major, minor int) bool {
	var haveMajor, haveMinor int
	_, err := fmt.Sscanf(version, "%d.%d", &haveMajor, &haveMinor)
	return err == nil && (haveMajor > major || (haveMajor == major && haveMinor >= minor))
}

// processorOf names what a guest's memory depends on. An emulated guest takes only its clock's rate from the host.
func processorOf(kvm bool) string {
	if kvm {
		return machine.Processor()
	}
	return emulatedModel + " emulated on " + machine.ProcessorModel()
}
