package guest

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"cubby/internal/guest/proto/wire"
)

// These files are in memory, where writing them costs a restore least.
const (
	machineIDFile = "/dev/.machine-id"
	bootIDFile    = "/dev/.boot-id"
	kernelBootID  = "/proc/sys/kernel/random/boot_id"
)

// linkMachineID points /etc/machine-id, and D-Bus's copy if the image has one, at machineIDFile.
func linkMachineID() error {
	problems := []error{os.WriteFile(machineIDFile, nil, 0o444)}
	for _, path := range []string{"/etc/machine-id", "/var/lib/dbus/machine-id"} {
		if _, err := os.Lstat(path); err == nil || path == "/etc/machine-id" {
			problems = append(problems, os.RemoveAll(path), os.Symlink(machineIDFile, path))
		}
	}
	return errors.Join(problems...)
}

// setIdentity gives the guest its own machine id and boot id. The caller holds a.changing.
func (a *agent) setIdentity(id string) error {
	const digits = 32
	if id == "" || id == a.machineID {
		return nil
	}
	if len(id) != digits {
		return failf(wire.CauseInvalid, "a machine id has %d digits", digits)
	}
	// Linux makes its boot id at the first read. A template has not read it, so a template's copy inherits none.
	inherited := a.machineID != "" || system.hasBootID()
	a.machineID = id
	if err := os.WriteFile(machineIDFile, []byte(id+"\n"), 0o444); err != nil {
		return err
	}
	if !inherited {
		return nil
	}
	return overrideBootID(id)
}

// overrideBootID covers the kernel's boot id with a file that holds the machine id, formatted as a UUID.
func overrideBootID(id string) error {
	isMounted := exists(bootIDFile)
	uuid := fmt.Appendf(nil, "%s-%s-%s-%s-%s\n", id[:8], id[8:12], id[12:16], id[16:20], id[20:])
	if err := os.WriteFile(bootIDFile, uuid, 0o444); err != nil {
		return err
	}
	if isMounted {
		return nil
	}
	return unix.Mount(bootIDFile, kernelBootID, "", unix.MS_BIND, "")
}
