package drivers

import (
	"math"
	"path/filepath"

	"cubby/internal/core"
	"cubby/internal/machine"
	"cubby/internal/machine/firecracker"
	"cubby/internal/machine/gvisor"
	"cubby/internal/machine/qemu"
	"cubby/internal/sys/disk"
)

// IsolationOf returns the isolation that a snapshot's folder was baked with, or "" if it does not say.
func IsolationOf(baked string) core.Isolation {
	var manifest struct {
		Driver string `json:"driver"`
		KVM    bool   `json:"kvm"`
	}
	if err := disk.ReadManifest(filepath.Join(baked, machine.ManifestName), math.MaxInt, &manifest); err != nil {
		return ""
	}
	switch {
	case manifest.Driver == firecracker.Name, manifest.KVM:
		return core.KVM
	case manifest.Driver == gvisor.Name:
		return core.GVisor
	case manifest.Driver == qemu.Name:
		return core.Emulated
	default:
		return ""
	}
}
