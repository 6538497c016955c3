// Package vmm is what the drivers of VMs share: the process that runs a guest,
// the guest's memory inside it, the kernel's arguments, and the probe of KVM.
package vmm

import (
	"fmt"
	"strings"

	"cubby/internal/machine"
)

// KernelArguments make a panic end the machine at once, and have nothing probed that
// a microVM lacks, or run that a guest does not use.
// Clearing each new page would only make it private sooner.
const KernelArguments = "console=ttyS0 quiet panic=-1 pci=off i8042.noaux i8042.nokbd i8042.nomux " +
	"tsc=reliable no_timer_check nowatchdog " + NoMemoryGroups + " init_on_alloc=0 audit=0 cryptomgr.notests " +
	"lsm=landlock,yama preempt=none psi=0 noautogroup transparent_hugepage=madvise"

// NoMemoryGroups is the one of those that a guest with guests of its own must do without.
const NoMemoryGroups = "cgroup_disable=memory"

// OnKVM adds what a guest needs on this host's KVM. QEMU emulates an AMD-V that lets a guest change the
// processor's XSAVE state unnoticed, and an emulated processor does not speculate.
func OnKVM(arguments string) string {
	if hostIsEmulated() {
		return arguments + " noxsave mitigations=off"
	}
	return arguments
}

func hostIsEmulated() bool { return strings.Contains(machine.ProcessorModel(), "QEMU TCG") }

// AtLeast compares a version that starts with two numbers.
func AtLeast(version string, major, minor int) bool {
	var haveMajor, haveMinor int
	_, err := fmt.Sscanf(version, "%d.%d", &haveMajor, &haveMinor)
	return err == nil && (haveMajor > major || (haveMajor == major && haveMinor >= minor))
}
