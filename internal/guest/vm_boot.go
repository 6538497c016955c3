package guest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"cubby/internal/guest/nic"
)

// Every VM has the shared image as its first drive and the sandbox's own disk as its second, and volumes after those.
const (
	imageDevice = "/dev/vda"
	diskDevice  = "/dev/vdb"
)

func (linux) boot() error {
	return runSteps(
		step{"load modules", loadModules},
		step{"mount the root", enterRoot},
		step{"write system files", writeSystemFiles},
		// The CPU controller keeps the agent's share however many processes are spinning.
		step{"enable controllers", func() error {
			return os.WriteFile(groupRoot+"/cgroup.subtree_control", []byte("+pids +cpu"), 0)
		}},
		step{"set up control groups", setUpGroups},
		step{"set up the network", nic.SetUp},
		// This step is last: the others make the kernel rewrite its code, which an emulator does safely only on one
		// processor.
		step{"start the other processors", startProcessors},
	)
}

func startProcessors() error {
	switches, _ := filepath.Glob("/sys/devices/system/cpu/cpu[1-9]*/online") // the pattern is valid
	for _, path := range switches {
		if err := os.WriteFile(path, []byte("1"), 0); err != nil {
			return err
		}
	}
	return nil
}

func loadModules() error {
	modules, err := filepath.Glob("/modules/*.ko")
	if err != nil {
		return err
	}
	for _, path := range modules {
		module, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if err := unix.InitModule(module, ""); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	return nil
}

// enterRoot overlays the sandbox's disk on the image, makes the result the root, and mounts the kernel's file systems.
func enterRoot() error {
	if err := mountAll(
		mount{"devtmpfs", "/dev", "devtmpfs", 0, ""},
		mount{imageDevice, "/image", "ext4", unix.MS_RDONLY, ""},
		// Initialising the inode tables would fill in the sparse file.
		mount{diskDevice, "/disk", "ext4", unix.MS_NOATIME, "noinit_itable,discard"},
	); err != nil {
		return err
	}
	if err := errors.Join(os.MkdirAll("/disk/upper", 0o755), os.MkdirAll("/disk/work", 0o755)); err != nil {
		return err
	}
	const layers = "lowerdir=/image,upperdir=/disk/upper,workdir=/disk/work,redirect_dir=on"
	if err := mountAll(mount{"overlay", "/merged", "overlay", unix.MS_NOATIME, layers}); err != nil {
		return err
	}
	// The overlay is moved over "/" before the chroot, or the kernel would refuse Chromium its user namespaces.
	if err := errors.Join(
		os.Chdir("/merged"),
		unix.Mount(".", "/", "", unix.MS_MOVE, ""),
		unix.Chroot("."),
		os.Chdir("/"),
	); err != nil {
		return err
	}
	const plain = unix.MS_NOSUID | unix.MS_NODEV
	return mountAll(
		mount{"proc", "/proc", "proc", plain, ""},
		mount{"sysfs", "/sys", "sysfs", plain, ""},
		mount{"cgroup2", groupRoot, "cgroup2", plain, ""},
		mount{"devtmpfs", "/dev", "devtmpfs", unix.MS_NOSUID, ""},
		mount{"devpts", "/dev/pts", "devpts", unix.MS_NOSUID, "gid=5,mode=620"},
		// Half of the memory: a small /dev/shm crashes renderers.
		mount{"tmpfs", "/dev/shm", "tmpfs", plain, "mode=1777,size=50%"},
	)
}
