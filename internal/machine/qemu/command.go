package qemu

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"cubby/internal/core"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/machine"
	"cubby/internal/machine/vmm"
)

// kernelArguments adds what freepages needs. A capture leaves out free pages, so the kernel must not rely on their
// content, nor keep many in per-processor lists, where they look used.
const kernelArguments = vmm.KernelArguments + " reboot=t init_on_free=0 sysctl.vm.percpu_pagelist_high_fraction=100000"

// emulatedModel is the processor of an emulated guest. Programs run faster on it than on a model whose AVX has to be
// emulated. Without a timer that always runs (arat), the kernel of a microvm ticks 250 times a second, idle or not.
const emulatedModel = "Nehalem-v1,arat=on"

// kvmModel hides VT-x and AMD-V, which keeps a guest away from the host kernel's code for nested virtualisation.
// QEMU saves no CPUID, so this holds for every restored guest too.
const kvmModel = "host,vmx=off,svm=off"

// hostModel is the processor of an emulated host; see Options.Host. It offers AMD-V. It leaves out AVX, SMEP and SMAP,
// which are slow to emulate.
const hostModel = "EPYC-v1,svm=on,npt=on,vgif=on,avx=off,avx2=off,fma=off,f16c=off,smep=off,smap=off," +
	"model-id=QEMU TCG host"

const boardOptions = "microvm,rtc=on,pit=on,pic=on"

// command collects QEMU's arguments. Files are passed as descriptors, so that no
// path needs quoting, and QEMU's user needs no access to the data folder.
type command struct {
	program, dir string
	kvm, host    bool
	args         []string
	files        []*os.File
	// err collects the errors of building the command. start returns them.
	err error
}

func (d *Driver) newCommand(dir string) *command {
	return &command{program: d.program, dir: dir, host: d.host, args: []string{
		"-nodefaults", "-no-user-config", "-display", "none", "-no-reboot",
		"-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny",
	}}
}

func (c *command) add(args ...string) { c.args = append(c.args, args...) }

// pass adds file to those that QEMU inherits, and returns its descriptor there. An error is deferred until start.
func (c *command) pass(file *os.File, err error) int {
	c.err = errors.Join(c.err, err)
	if err == nil {
		c.files = append(c.files, file)
	}
	return len(c.files) + 2
}

// pathOf calls each prepare function on a file, passes the file to QEMU, and returns the path that QEMU opens it by.
func (c *command) pathOf(path string, prepare ...func(path string) error) string {
	for _, step := range prepare {
		c.err = errors.Join(c.err, step(path))
	}
	return fmt.Sprintf("/proc/self/fd/%d", c.pass(os.Open(path)))
}

func (c *command) addProcessor(kvm bool) {
	c.kvm = kvm
	if kvm {
		c.add("-accel", "kvm", "-cpu", kvmModel)
		return
	}
	if c.host {
		c.add("-accel", "tcg,thread=multi,tb-size=2048", "-cpu", hostModel)
		return
	}
	c.add("-accel", "tcg,thread=multi,tb-size=256", "-cpu", emulatedModel)
}

// argumentsFor returns the kernel's command line, on KVM or in emulation.
func argumentsFor(kvm bool) string {
	if kvm {
		return vmm.OnKVM(kernelArguments)
	}
	// An emulated processor does not speculate, and mitigations would slow it by a quarter.
	// A booting kernel rewrites its own code. A second emulated processor can keep a half-written translation of that
	// code, and then panic. So the kernel boots on one processor, and the agent starts the others afterwards.
	return kernelArguments + " mitigations=off maxcpus=1"
}

// addInitramfs loads the initramfs, and returns the kernel arguments that locate it. QEMU's own -initrd puts it at the
// top of memory, where for some sizes it overwrites the firmware's ACPI tables.
func (c *command) addInitramfs(path string) string {
	const address = 128 << 20 // above the kernel, and inside the smallest guest
	info, err := os.Stat(path)
	if err != nil {
		c.err = errors.Join(c.err, err)
		return ""
	}
	c.add("-device", fmt.Sprintf("loader,force-raw=on,addr=%#x,file=%s", address, c.pathOf(path)))
	// The kernel does not reserve an initramfs that it is told of in this way, and would free it twice.
	return fmt.Sprintf("initrdmem=%#x,%d memmap=%dM$%#x", address, info.Size(), info.Size()>>20+1, address)
}

func (c *command) addKernel(kernel string, extra ...string) {
	arguments := strings.Join(append(extra, argumentsFor(c.kvm)), " ")
	if !c.kvm {
		arguments += fmt.Sprintf(" tsc_early_khz=%d", counterKHz())
	}
	if c.host {
		arguments = strings.Replace(arguments, vmm.NoMemoryGroups, "", 1)
	}
	c.add("-kernel", c.pathOf(kernel), "-append", arguments)
	c.add("-chardev", "stdio,id=console,signal=off", "-serial", "chardev:console")
}

// addMachine adds the processor, memory and devices. memory is the memory file's path, followed by its options.
func (c *command) addMachine(spec hardware, memory, root string, volumes []machine.Volume) {
	c.addProcessor(spec.KVM)
	c.add(
		"-machine", boardOptions+",memory-backend=ram",
		"-smp", fmt.Sprint(spec.CPU),
		"-object", fmt.Sprintf("memory-backend-file,id=ram,size=%dM,dump=off,merge=off,mem-path=%s",
			spec.MemoryMB, memory),
		"-global", "virtio-mmio.force-legacy=false",
		"-drive", "id=root,if=none,format=raw,readonly=on,file.locking=off,file.filename="+root,
		"-device", "virtio-blk-device,drive=root",
		// The live disk does not outlast its process, so flushes are not passed on. A
		// full host disk must fail the guest's write; by default it would freeze the guest.
		"-drive", "id=disk,if=none,format=raw,cache=unsafe,discard=unmap,werror=report,"+
			"file.locking=off,file.filename="+diskName,
		"-device", "virtio-blk-device,drive=disk",
		// Datagrams have no connection and no framing for a server's crash to break.
		"-netdev", "dgram,id=link,local.type=unix,local.path="+guestSocket+
			",remote.type=unix,remote.path="+gatewaySocket,
		"-device", fmt.Sprintf("virtio-net-device,netdev=link,guest_announce=off,mac=%s,host_mtu=%d",
			net.HardwareAddr(wire.GuestMAC[:]), wire.MTU),
		"-chardev", fmt.Sprintf("socket,id=control,server=on,wait=off,fd=%d", c.pass(listenControl(c.dir))),
		"-mon", "chardev=control,mode=control",
	)
	c.addVolumes(volumes)
	c.err = errors.Join(c.err, giveToVMM(c.dir), giveToVMM(filepath.Join(c.dir, diskName)))
}

func volumeID(drive int) string { return fmt.Sprint("volume", drive) }

// addVolumes gives every machine the same number of drives, since a microvm has no hot-plug.
// An unused drive is as large as any volume, so a restored guest need not read its size again.
func (c *command) addVolumes(volumes []machine.Volume) {
	for drive := range core.MaxAttachments {
		backing := fmt.Sprintf("driver=null-co,read-zeroes=on,size=%dM", core.MaxVolumeMB)
		if drive < len(volumes) {
			access, options := giveToVMM, "discard=unmap,werror=report"
			if volumes[drive].ReadOnly {
				access, options = showToVMM, "readonly=on"
			}
			path := c.pathOf(volumes[drive].Path, access)
			backing = fmt.Sprintf("format=raw,cache=writeback,%s,file.locking=off,file.filename=%s", options, path)
		}
		c.add("-drive", fmt.Sprintf("id=%s,if=none,%s", volumeID(drive), backing))
		c.add("-device", "virtio-blk-device,drive="+volumeID(drive))
	}
}

// start runs QEMU, and closes the server's copies of the files that it passed.
func (c *command) start() (*vmm.Process, error) {
	dir, err := os.Open(c.dir)
	defer func() {
		for _, file := range append(c.files, dir) {
			_ = file.Close() // nothing was written through these
		}
	}()
	id, idErr := vmm.NewIdentity(c.dir, programName)
	if err := errors.Join(err, c.err, idErr); err != nil {
		return nil, err
	}
	p := &vmm.Process{}
	cmd := exec.Command(c.program, append([]string{"-name", id.Marker}, c.args...)...)
	cmd.Dir = fmt.Sprintf("/proc/self/fd/%d", dir.Fd())
	cmd.Env = []string{}
	cmd.ExtraFiles = c.files
	cmd.Stdout, cmd.Stderr = &p.Output, &p.Output
	cmd.SysProcAttr = confinement(c.kvm)
	if err := cmd.Start(); err != nil {
		return nil, explainStart(err)
	}
	return p, p.Track(c.dir, id, cmd)
}

// startMachine starts QEMU, and connects to its monitor and its NIC.
func (c *command) startMachine(ctx context.Context) (*vm, *control, error) {
	p, err := c.start()
	if err != nil {
		return nil, nil, err
	}
	m := &vm{dir: c.dir, process: p}
	control, err := dialControl(ctx, c.dir)
	if err != nil {
		return nil, nil, m.failStart(ctx, err)
	}
	if err := takeFromVMM(c.dir); err != nil {
		return nil, nil, m.failStart(ctx, errors.Join(err, control.Close()))
	}
	m.link, err = dialLink(c.dir)
	if err != nil {
		return nil, nil, m.failStart(ctx, errors.Join(err, control.Close()))
	}
	return m, control, nil
}
