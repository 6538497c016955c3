package vmm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"cubby/internal/machine"
	"cubby/internal/sys/disk"
)

// KVMDevice is KVM's.
const KVMDevice = "/dev/kvm"

const (
	probeSuffix  = "-probe.json"
	probeVersion = 1
	needHardware = "; use bare metal with virtualisation enabled in its firmware, or a cloud VM with nested virtualisation"
)

// WhyNoKVM returns a cause, a semicolon and a remedy, if it is plain without a boot that KVM will not work.
func WhyNoKVM() string {
	device, err := os.OpenFile(KVMDevice, os.O_RDWR, 0)
	if err == nil {
		_ = device.Close() // only opened
	}
	return whyNoKVM(err, machine.ProcessorHas("vmx") || machine.ProcessorHas("svm"))
}

func whyNoKVM(openErr error, hardware bool) string {
	switch {
	case openErr == nil && hardware:
		return ""
	case openErr == nil:
		// Such a KVM (PVM) answers every request, and cannot run a stock kernel.
		return KVMDevice + " opens, but the processor offers neither VT-x nor AMD-V" + needHardware
	case !hardware:
		return "this host has no usable " + KVMDevice + needHardware
	case errors.Is(openErr, os.ErrPermission):
		return "this user may not open " + KVMDevice + "; add it to the kvm group, and log in again"
	default:
		return "this host has no " + KVMDevice + "; run modprobe kvm_intel or kvm_amd, or in a container, pass the device in"
	}
}

// Probe tries once whether a VMM boots a kernel on KVM.
type Probe struct {
	// CacheDir, if set, keeps the answer under the driver's name, until the host restarts.
	CacheDir, Driver string
	// Retry keeps no failure. It is for a driver that has nothing to fall back on, and so need not stay with its answer.
	Retry bool

	mu     sync.Mutex
	answer *probeAnswer
}

type probeAnswer struct {
	Version int `json:"version"`
	// Circumstances are those under which the answer holds.
	Circumstances string `json:"circumstances"`
	Failure       string `json:"failure,omitempty"`
}

// ForgetProbes removes a cache's answers, so that the next drivers probe again.
func ForgetProbes(cacheDir string) error {
	entries, _ := os.ReadDir(cacheDir) // a cache that cannot be read answers nothing
	var err error
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), probeSuffix) {
			err = errors.Join(err, os.Remove(filepath.Join(cacheDir, entry.Name())))
		}
	}
	return err
}

// Failure returns "" if KVM works with that version of the VMM, and else a cause, a semicolon and a remedy.
func (p *Probe) Failure(version string, boot func() (failure string, err error)) (_ string, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.answer != nil {
		return p.answer.Failure, nil
	}
	answer := probeAnswer{probeVersion, fmt.Sprintf("%s %s %d", bootID(), version, os.Geteuid()), WhyNoKVM()}
	path := filepath.Join(p.CacheDir, p.Driver+probeSuffix)
	var cached probeAnswer
	switch {
	case answer.Failure != "":
	case p.CacheDir != "" && disk.ReadManifest(path, probeVersion, &cached) == nil && cached.Circumstances == answer.Circumstances:
		answer = cached
	default:
		if answer.Failure, err = boot(); err != nil || (p.Retry && answer.Failure != "") {
			return answer.Failure, err
		}
		if p.CacheDir != "" {
			_ = disk.WriteManifest(path, answer) // a cache that cannot be written costs one more probe
		}
	}
	p.answer = &answer
	return answer.Failure, nil
}

// AwaitProbe watches a kernel that was started with no root, and returns "" if it gets as far as missing one.
func (p *Process) AwaitProbe(ctx context.Context) (failure string, err error) {
	// Some ten times what a working KVM needs.
	limit := 6 * time.Second
	if hostIsEmulated() {
		limit = 2 * time.Minute
	}
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case <-time.After(limit):
		return fmt.Sprintf("%s opens, but a kernel did not boot on it within %v%s", KVMDevice, limit, needHardware), nil
	case <-p.Done():
	}
	if strings.Contains(p.Output.Last(100), "Unable to mount root fs") {
		return "", nil
	}
	return fmt.Sprintf("a kernel did not boot on %s (%s)%s", KVMDevice, strings.ReplaceAll(p.Wait(ctx).Error(), ";", ","), needHardware), nil
}
