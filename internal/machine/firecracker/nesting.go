package firecracker

import (
	"fmt"
	"io/fs"
	"strings"

	"cubby/internal/machine"
)

// noNesting is the CPU template that hides VT-x and AMD-V. KVM then refuses their instructions,
// which keeps a guest away from the host kernel's code for nested virtualisation.
var noNesting = object{"cpuid_modifiers": []object{
	clearBitOfECX("0x1", 5),        // VMX
	clearBitOfECX("0x80000001", 2), // SVM
}}

// clearBitOfECX changes one leaf of CPUID. In the bitmap, an x leaves a bit as it is.
// The flags replace KVM's own for the leaf, which has none if it has no subleaves.
func clearBitOfECX(leaf string, bit int) object {
	bitmap := "0b" + strings.Repeat("x", 31-bit) + "0" + strings.Repeat("x", bit)
	return object{
		"leaf": leaf, "subleaf": "0x0", "flags": 0,
		"modifiers": []object{{"register": "ecx", "bitmap": bitmap}},
	}
}

// checkNesting refuses a saved guest that would get nested virtualisation back: Firecracker's state has the
// guest's CPUID, and no CPU template applies to a restore. root is the host's root folder.
func (h hardware) checkNesting(root fs.FS) error {
	if h.NoNesting {
		return nil
	}
	if on, known := machine.HostNesting(root); known && !on {
		return nil
	}
	return fmt.Errorf("%w: it was saved with nested virtualisation, which the host's KVM still allows",
		machine.ErrMemoryRefused)
}
