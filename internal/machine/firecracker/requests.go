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

// Firecracker ends when the guest resets its keyboard controller.
var kernelArguments = vmm.OnKVM(vmm.KernelArguments + " reboot=k 8250.nr_uarts=1")

// Far above what an honest guest uses, in bytes a second.
const consoleRate, entropyRate = 64 << 10, 1 << 20

// bucket refills once a second. One of size 0 sets no limit.
func bucket(perSecond int) object { return object{"size": perSecond, "refill_time": 1000} }

func driveLimiter(rates machine.Rates) object {
	return object{"bandwidth": bucket(rates.DiskMB << 20), "ops": bucket(rates.DiskOps)}
}

func limitedLink(rates machine.Rates) object {
	limiter := object{"bandwidth": bucket(rates.NetworkMB << 20)}
	return object{"iface_id": tapName, "rx_rate_limiter": limiter, "tx_rate_limiter": limiter}
}

// limitConsole has no effect before 1.16, which refuses the field. The pace at which the console is read bounds it there.
func (a api) limitConsole(ctx context.Context, version string) error {
	if !vmm.AtLeast(version, 1, 16) {
		return nil
	}
	return a.call(ctx, http.MethodPut, "/serial", object{"rate_limiter": bucket(consoleRate)})
}

func (a api) configureProcessor(ctx context.Context, size hardware, initramfs string) error {
	if err := a.call(ctx, http.MethodPut, "/machine-config", object{"vcpu_count": size.CPU, "mem_size_mib": size.MemoryMB}); err != nil {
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
func (a api) configure(ctx context.Context, size hardware, rates machine.Rates) error {
	err := a.configureProcessor(ctx, size, initramfsFile)
	put := func(path string, body object) {
		if err == nil {
			err = a.call(ctx, http.MethodPut, path, body)
		}
	}
	for _, d := range allDrives() {
		// Writeback passes the guest's flushes on; the default ignores them.
		put("/drives/"+d.name, object{
			"drive_id": d.name, "path_on_host": d.name, "is_root_device": false, "is_read_only": d.readOnly,
			"cache_type": "Writeback", "rate_limiter": driveLimiter(rates),
		})
	}
	link := limitedLink(rates)
	link["host_dev_name"], link["guest_mac"] = tapName, net.HardwareAddr(wire.GuestMAC[:]).String()
	put("/network-interfaces/"+tapName, link)
	put("/entropy", object{"rate_limiter": object{"bandwidth": bucket(entropyRate)}})
	// Safe with layers: a reported page drops out of the next capture, and Linux assumes nothing of a free page's content.
	put("/balloon", object{"amount_mib": 0, "deflate_on_oom": false, "free_page_reporting": true})
	return err
}

func (a api) boot(ctx context.Context) error {
	return a.call(ctx, http.MethodPut, "/actions", object{"action_type": "InstanceStart"})
}

func (a api) load(ctx context.Context) error {
	return a.call(ctx, http.MethodPut, "/snapshot/load", object{
		"snapshot_path": savedFile, "mem_backend": object{"backend_type": "File", "backend_path": memoryFile}, "resume_vm": true,
	})
}

// limit replaces the rates that a restored guest was saved with.
func (a api) limit(ctx context.Context, volumes []machine.Volume, rates machine.Rates) error {
	drives := []drive{rootDrive, diskDrive}
	for index, volume := range volumes {
		drives = append(drives, volumeDrive(index, volume.ReadOnly))
	}
	for _, d := range drives {
		if err := a.call(ctx, http.MethodPatch, "/drives/"+d.name, object{"drive_id": d.name, "rate_limiter": driveLimiter(rates)}); err != nil {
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

// save has Firecracker write stateFile, and none of the memory, which a capture reads by itself. No request
// asks for that. But the state is complete before the memory's file is opened, so that is given as a folder.
func (a api) save(ctx context.Context) error {
	err := a.call(ctx, http.MethodPut, "/snapshot/create", object{"snapshot_type": "Full", "snapshot_path": stateFile, "mem_file_path": "/"})
	if refused, ok := errors.AsType[*refusal](err); ok && strings.Contains(refused.fault, "open on the memory backing file") {
		return nil
	}
	return err
}
