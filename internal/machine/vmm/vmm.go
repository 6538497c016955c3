// Package vmm is what the drivers of VMs share: the process that runs a guest,
// the guest's memory inside it, the kernel's arguments, and the probe of KVM.
package vmm

import (
	"fmt"
	"strings"

	"cubby/internal/machine"
)

// KernelArguments is the command line that all guest kernels share. A panic ends the machine at once, devices that a
// microVM lacks are not probed, and unused features are off. init_on_alloc is off because clearing a new page would
// only make it private sooner.
const KernelArguments = "console=ttyS0 quiet panic=-1 pci=off i8042.noaux i8042.nokbd i8042.nomux " +
	"tsc=reliable no_timer_check nowatchdog " + NoMemoryGroups + " init_on_alloc=0 audit=0 cryptomgr.notests " +
	"lsm=landlock,yama preempt=none psi=0 noautogroup transparent_hugepage=madvise"

// NoMemoryGroups is the kernel argument that must be left out for a guest that runs guests of its own.
const NoMemoryGroups = "cgroup_disable=memory"

// OnKVM adds the kernel arguments that a guest needs when the host is itself emulated. QEMU's emulated AMD-V lets a
// guest change the processor's XSAVE state unnoticed, and an emulated processor does not speculate.
func OnKVM(arguments string) string {
	if hostIsEmulated() {
		return arguments + " noxsave mitigations=off"
	}
	return arguments
}

func hostIsEmulated() bool { return strings.Contains(machine.ProcessorModel(), "QEMU TCG") }

// AtLeast reports whether a version that starts with two numbers is at least major.minor.
func AtLeast(version string, major, minor int) bool {
	var haveMajor, haveMinor int
	_, err := fmt.Sscanf(version, "%d.%d", &haveMajor, &haveMinor)
	return err == nil && (haveMajor > major || (haveMajor == major && haveMinor >= minor))
}
