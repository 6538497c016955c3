package firecracker

import (
	"context"
	"errors"
	"net"
	"net/http"
	"strings"

	"cubby/internal/guest/proto/wire"
	"cubby/internal/machine"
	"cubby/internal/machine/vmm"
)

// kernelArguments make a reboot reset the keyboard controller, which ends Firecracker.
var kernelArguments = vmm.OnKVM(vmm.KernelArguments + " reboot=k 8250.nr_uarts=1")

// These limits, in bytes a second, are far above what a normal guest uses.
const consoleRate, entropyRate = 64 << 10, 1 << 20

// bucket returns a token bucket that refills once a second. A bucket of size 0 sets no limit.
func bucket(perSecond int) object { return object{"size": perSecond, "refill_time": 1000} }

func driveLimiter(rates machine.Rates) object {
	return object{"bandwidth": bucket(rates.DiskMB << 20), "ops": bucket(rates.DiskOps)}
}

func limitedLink(rates machine.Rates) object {
	limiter := object{"bandwidth": bucket(rates.NetworkMB << 20)}
	return object{"iface_id": tapName, "rx_rate_limiter": limiter, "tx_rate_limiter": limiter}
}

// limitConsole limits the rate of the guest's console. It does nothing before 1.16, which added the field. On those
// versions, only the pace at which the server reads the console limits it.
func (a api) limitConsole(ctx context.Context, version string) error {
	if !vmm.AtLeast(version, 1, 16) {
		return nil
	}
	return a.call(ctx, http.MethodPut, "/serial", object{"rate_limiter": bucket(consoleRate)})
}

// configureProcessor describes the guest's processors, memory and kernel. initramfs may be empty.
func (a api) configureProcessor(ctx context.Context, spec hardware, initramfs string) error {
	size := object{"vcpu_count": spec.CPU, "mem_size_mib": spec.MemoryMB}
	if err := a.call(ctx, http.MethodPut, "/machine-config", size); err != nil {
		return err
	}
	if err := a.call(ctx, http.MethodPut, "/cpu-config", noNesting); err != nil {
		return err
	}
	source := object{"kernel_image_path": kernelFile, "boot_args": kernelArguments}
	if initramfs != "" {
		source["initrd_path"] = initramfs
	}
	return a.call(ctx, http.MethodPut, "/boot-source", source)
}

// configure describes a whole guest, before its boot.
func (a api) configure(ctx context.Context, spec hardware, rates machine.Rates) error {
	if err := a.configureProcessor(ctx, spec, initramfsFile); err != nil {
		return err
	}
	for _, d := range allDrives() {
		// Writeback passes the guest's flushes on; the default ignores them.
		err := a.call(ctx, http.MethodPut, "/drives/"+d.name, object{
			"drive_id": d.name, "path_on_host": d.name, "is_root_device": false, "is_read_only": d.readOnly,
			"cache_type": "Writeback", "rate_limiter": driveLimiter(rates),
		})
		if err != nil {
			return err
		}
	}
	link := limitedLink(rates)
	link["host_dev_name"] = tapName
	link["guest_mac"] = net.HardwareAddr(wire.GuestMAC[:]).String()
	if err := a.call(ctx, http.MethodPut, "/network-interfaces/"+tapName, link); err != nil {
		return err
	}
	entropy := object{"rate_limiter": object{"bandwidth": bucket(entropyRate)}}
	if err := a.call(ctx, http.MethodPut, "/entropy", entropy); err != nil {
		return err
	}
	// Free page reporting is safe with layers. A reported page drops out of the next capture, and Linux assumes
	// nothing about a free page's content.
	balloon := object{"amount_mib": 0, "deflate_on_oom": false, "free_page_reporting": true}
	return a.call(ctx, http.MethodPut, "/balloon", balloon)
}

func (a api) boot(ctx context.Context) error {
	return a.call(ctx, http.MethodPut, "/actions", object{"action_type": "InstanceStart"})
}

func (a api) load(ctx context.Context) error {
	return a.call(ctx, http.MethodPut, "/snapshot/load", object{
		"snapshot_path": savedFile,
		"mem_backend":   object{"backend_type": "File", "backend_path": memoryFile},
		"resume_vm":     true,
	})
}

// setRates replaces the rates that a restored guest was saved with.
func (a api) setRates(ctx context.Context, volumes []machine.Volume, rates machine.Rates) error {
	drives := []drive{rootDrive, diskDrive}
	for index, volume := range volumes {
		drives = append(drives, volumeDrive(index, volume.ReadOnly))
	}
	for _, d := range drives {
		limited := object{"drive_id": d.name, "rate_limiter": driveLimiter(rates)}
		if err := a.call(ctx, http.MethodPatch, "/drives/"+d.name, limited); err != nil {
			return err
		}
	}
	return a.call(ctx, http.MethodPatch, "/network-interfaces/"+tapName, limitedLink(rates))
}

func (a api) pause(ctx context.Context) error {
	return a.call(ctx, http.MethodPatch, "/vm", object{"state": "Paused"})
}

func (a api) resume(ctx context.Context) error {
	return a.call(ctx, http.MethodPatch, "/vm", object{"state": "Resumed"})
}

// reopen has Firecracker read a drive's size again, and tell the guest.
func (a api) reopen(ctx context.Context, d drive) error {
	return a.call(ctx, http.MethodPatch, "/drives/"+d.name, object{"drive_id": d.name, "path_on_host": d.name})
}

// save makes Firecracker write stateFile but not the memory, which a capture reads by itself. The API has no request
// for that. Firecracker completes the state before it opens the memory file, so save names a folder as the memory
// file, and treats the failure to open it as success.
func (a api) save(ctx context.Context) error {
	err := a.call(ctx, http.MethodPut, "/snapshot/create", object{
		"snapshot_type": "Full", "snapshot_path": stateFile, "mem_file_path": "/",
	})
	refused, ok := errors.AsType[*apiError](err)
	if ok && strings.Contains(refused.fault, "open on the memory backing file") {
		return nil
	}
	return err
}
