package guest

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"cubby/internal/guest/proto/wire"
)

// These are in memory, where writing them costs a restore least.
const (
	machineIDFile = "/dev/.machine-id"
	bootIDFile    = "/dev/.boot-id"
	kernelBootID  = "/proc/sys/kernel/random/boot_id"
)

func linkMachineID() error {
	problems := []error{os.WriteFile(machineIDFile, nil, 0o444)}
	for _, path := range []string{"/etc/machine-id", "/var/lib/dbus/machine-id"} {
		if _, err := os.Lstat(path); err == nil || path == "/etc/machine-id" {
			problems = append(problems, os.RemoveAll(path), os.Symlink(machineIDFile, path))
		}
	}
	return errors.Join(problems...)
}

// setIdentity is called with a.changing held.
func (a *agent) setIdentity(id string) error {
	const digits = 32
	if id == "" || id == a.machineID {
		return nil
	}
	if len(id) != digits {
		return failf(wire.CauseInvalid, "a machine id has %d digits", digits)
	}
	// Linux makes its boot id when that is first read, which in a template it has not been.
	inherited := a.machineID != "" || system.hasBootID()
	a.machineID = id
	if err := os.WriteFile(machineIDFile, []byte(id+"\n"), 0o444); err != nil || !inherited {
		return err
	}
	_, unmounted := os.Stat(bootIDFile)
	err := os.WriteFile(bootIDFile, fmt.Appendf(nil, "%s-%s-%s-%s-%s\n", id[:8], id[8:12], id[12:16], id[16:20], id[20:]), 0o444)
	if err == nil && unmounted != nil {
		err = unix.Mount(bootIDFile, kernelBootID, "", unix.MS_BIND, "")
	}
	return err
}
