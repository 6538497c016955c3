package qemu

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"

	"cubby/internal/core"
	"cubby/internal/machine"
	"cubby/internal/machine/vmm"
)

// Probe implements machine.Driver.
func (d *Driver) Probe(ctx context.Context, kernel string) (machine.Info, error) {
	version, err := d.knownVersion(ctx)
	if err != nil {
		return machine.Info{}, err
	}
	note, err := d.kvm.Failure(version, func() (string, error) { return d.bootOnKVM(ctx, kernel) })
	if err != nil {
		return machine.Info{}, err
	}
	kvm := note == ""
	info := machine.Info{
		Platform:     core.Platform{Driver: Name, VMM: version, CPU: processorOf(kvm)},
		Isolation:    core.Emulated,
		Note:         note,
		Capabilities: machine.Capabilities{Linux: true, SharedMemory: true, SurvivesUpgrades: true},
	}
	model := emulatedModel
	if kvm {
		info.Isolation, model = core.KVM, kvmModel
	}
	info.Fingerprint = fmt.Sprintln(snapshotVersion, version, kvm, machine.Processor(), model, argumentsFor(kvm))
	return info, nil
}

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
	return p.AwaitProbe(ctx)
}

var versionPattern = regexp.MustCompile(`version (\d+\.\d+\.\d+)`)

// knownVersion is Version, cached.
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
	if !vmm.AtLeast(match[1], 7, 2) {
		return "", fmt.Errorf("%s is QEMU %s, and Cubby needs 7.2 or later", d.program, match[1])
	}
	return match[1], nil
}

// processorOf names what a guest's memory depends on. An emulated guest takes only its clock's rate from the host.
func processorOf(kvm bool) string {
	if kvm {
		return machine.Processor()
	}
	return emulatedModel + " emulated on " + machine.ProcessorModel()
}
