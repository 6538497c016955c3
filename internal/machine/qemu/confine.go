package qemu

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"cubby/internal/machine/vmm"
)

// vmmID is QEMU's user and group when the server is root. Debian reserves the number, and assigns it to no user.
const vmmID = 65533

// giveToVMM lets QEMU's group write a file or a folder.
func giveToVMM(path string) error { return grant(path, 0o070) }

// showToVMM lets QEMU's group read a file.
func showToVMM(path string) error { return grant(path, 0o040) }

// grant gives QEMU's group the permissions that the file's owner has, up to most. Only root runs QEMU as another user.
func grant(path string, most os.FileMode) error {
	if os.Geteuid() != 0 {
		return nil
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	owner := info.Mode().Perm() & 0o700
	if err := os.Chown(path, 0, vmmID); err != nil {
		return err
	}
	return os.Chmod(path, owner|(owner>>3)&most)
}

// takeFromVMM ends QEMU's write access to a folder once it has made its socket there, so that it cannot leave symbolic
// links where root will write.
func takeFromVMM(dir string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	return os.Chmod(dir, 0o710)
}

// confinement puts QEMU in empty namespaces, with no capability in them, and in
// a session of its own, so that it outlives the server.
func confinement(kvm bool) *syscall.SysProcAttr {
	attributes := &syscall.SysProcAttr{
		Setsid:     true,
		Cloneflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWPID | syscall.CLONE_NEWIPC,
	}
	if os.Geteuid() == 0 {
		if groups, ok := groupsFor(kvm); ok {
			attributes.Credential = &syscall.Credential{Uid: vmmID, Gid: vmmID, Groups: groups}
			return attributes
		}
	}
	// A user namespace with no id mapping lets us create the other namespaces, and drops all capabilities at exec.
	attributes.Cloneflags |= syscall.CLONE_NEWUSER
	return attributes
}

// groupsFor returns the groups that QEMU's user needs. It reports false if only
// root can open KVM.
func groupsFor(kvm bool) ([]uint32, bool) {
	if !kvm {
		return nil, true
	}
	var device syscall.Stat_t
	if syscall.Stat(vmm.KVMDevice, &device) != nil {
		return nil, false
	}
	return []uint32{device.Gid}, device.Mode&0o060 == 0o060
}

func explainStart(err error) error {
	if errors.Is(err, syscall.EPERM) || errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EINVAL) {
		return fmt.Errorf("start QEMU in namespaces of its own: %w; "+
			"allow user namespaces (sysctl user.max_user_namespaces), or in a container add CAP_SYS_ADMIN", err)
	}
	return fmt.Errorf("start QEMU: %w", err)
}
