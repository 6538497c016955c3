package guest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"cubby/internal/guest/wire"
)

// Every driver attaches the shared image first and the sandbox's own disk second, and volumes after those.
const (
	imageDevice = "/dev/vda"
	diskDevice  = "/dev/vdb"
	hostname    = "cubby"
)

type mount struct {
	source, target, kind string
	flags                uintptr
	options              string
}

// boot takes the machine from its initramfs to a usable system.
func boot() error {
	steps := []struct {
		name string
		run  func() error
	}{
		{"load modules", loadModules},
		{"mount the root", enterRoot},
		{"write system files", writeSystemFiles},
		{"set up control groups", setUpGroups},
		{"set up the network", setUpNetwork},
	}
	for _, step := range steps {
		if err := step.run(); err != nil {
			return fmt.Errorf("%s: %w", step.name, err)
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
	// Moved over "/" before the chroot, or the kernel would refuse Chromium its user namespaces.
	if err := errors.Join(os.Chdir("/merged"), unix.Mount(".", "/", "", unix.MS_MOVE, ""), unix.Chroot("."), os.Chdir("/")); err != nil {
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

func mountAll(mounts ...mount) error {
	for _, m := range mounts {
		if err := os.MkdirAll(m.target, 0o755); err != nil {
			return err
		}
		if err := unix.Mount(m.source, m.target, m.kind, m.flags, m.options); err != nil {
			return fmt.Errorf("%s on %s: %w", m.source, m.target, err)
		}
	}
	return nil
}

func writeSystemFiles() error {
	gateway := wire.GatewayIP
	problems := []error{
		unix.Sethostname([]byte(hostname)),
		unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 65536, Max: 65536}),
		os.Symlink("/proc/self/fd", "/dev/fd"),
		os.Symlink("/proc/self/fd/0", "/dev/stdin"),
		os.Symlink("/proc/self/fd/1", "/dev/stdout"),
		os.Symlink("/proc/self/fd/2", "/dev/stderr"),
	}
	for _, dir := range []string{wire.Workspace, "/etc", "/root", "/tmp"} {
		problems = append(problems, os.MkdirAll(dir, 0o755))
	}
	return errors.Join(append(problems,
		os.Chmod("/tmp", 0o777|fs.ModeSticky),
		replaceFile("/etc/hostname", hostname+"\n"),
		replaceFile("/etc/resolv.conf", fmt.Sprintf("nameserver %d.%d.%d.%d\n", gateway[0], gateway[1], gateway[2], gateway[3])),
		writeHosts(),
		linkMachineID(),
	)...)
}

// writeHosts keeps the file of a template that added its own names.
func writeHosts() error {
	const ours = "127.0.0.1 localhost " + hostname + "\n::1 localhost\n"
	if current, err := os.ReadFile("/etc/hosts"); err == nil && len(current) >= len(ours) && string(current[:len(ours)]) == ours {
		return nil
	}
	return replaceFile("/etc/hosts", ours)
}

// replaceFile also replaces a dangling link, which is what many images have in /etc.
func replaceFile(path, content string) error {
	if err := os.RemoveAll(path); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(content), 0o644)
}
