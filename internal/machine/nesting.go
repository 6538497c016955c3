package machine

import (
	"io/fs"
	"strings"
)

// HostNesting reports whether KVM lets guests run VMs of their own, if their processor offers that. root is the host's
// root folder. If no KVM module is loaded, known is false.
func HostNesting(root fs.FS) (on, known bool) {
	for _, module := range []string{"kvm_intel", "kvm_amd"} {
		text, err := fs.ReadFile(root, "sys/module/"+module+"/parameters/nested")
		if err != nil {
			continue
		}
		// The parameter is a boolean in kvm_intel, and a number in kvm_amd.
		if value := strings.TrimSpace(string(text)); value != "N" && value != "0" {
			return true, true
		}
		known = true
	}
	return false, known
}
