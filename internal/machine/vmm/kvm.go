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

// KVMDevice is the path of KVM's device.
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

// Probe finds out whether a VMM can boot a kernel on KVM, and caches the answer.
type Probe struct {
	// CacheDir, if set, stores the answer under Driver's name until the host restarts.
	CacheDir, Driver string
	// Retry turns off the caching of failures. A driver with no fallback sets it, because its answer may safely change.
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

// ForgetProbes removes the cached answers, so that the next drivers probe again.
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
func (p *Probe) Failure(version string, boot func() (failure string, err error)) (string, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.answer != nil {
		return p.answer.Failure, nil
	}
	answer := probeAnswer{probeVersion, fmt.Sprintf("%s %s %d", bootID(), version, os.Geteuid()), WhyNoKVM()}
	if answer.Failure != "" {
		p.answer = &answer
		return answer.Failure, nil
	}
	path := filepath.Join(p.CacheDir, p.Driver+probeSuffix)
	if p.CacheDir != "" {
		var cached probeAnswer
		if err := disk.ReadManifest(path, probeVersion, &cached); err == nil && cached.Circumstances == answer.Circumstances {
			p.answer = &cached
			return cached.Failure, nil
		}
	}
	failure, err := boot()
	if err != nil || (p.Retry && failure != "") {
		return failure, err
	}
	answer.Failure = failure
	if p.CacheDir != "" {
		_ = disk.WriteManifest(path, answer) // a cache that cannot be written costs one more probe
	}
	p.answer = &answer
	return failure, nil
}

// AwaitProbe waits for a kernel that was started with no root file system. It returns "" if the kernel boots far enough
// to complain of that.
func (p *Process) AwaitProbe(ctx context.Context) (failure string, err error) {
	// The limit is about ten times what a working KVM needs.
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
	// The only semicolon must be the one before the remedy.
	reason := strings.ReplaceAll(p.Wait(ctx).Error(), ";", ",")
	return fmt.Sprintf("a kernel did not boot on %s (%s)%s", KVMDevice, reason, needHardware), nil
}
