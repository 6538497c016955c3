package guest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"cubby/internal/guest/proto/wire"
)

const hostname = "cubby"

// mount has the arguments of mount(2).
type mount struct {
	source, target, kind string
	flags                uintptr
	options              string
}

// step is one stage of the boot. Its name goes into the error if it fails.
type step struct {
	name string
	run  func() error
}

func runSteps(steps ...step) error {
	for _, s := range steps {
		if err := s.run(); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
	}
	return nil
}

// mountAll mounts in order, and makes any mount point that is missing.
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

// writeSystemFiles sets the host name and the limit on open files, and makes the files that programs expect.
func writeSystemFiles() error {
	ip := wire.GatewayIP
	problems := []error{
		unix.Sethostname([]byte(hostname)),
		unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 65536, Max: 65536}),
	}
	for name, target := range map[string]string{"fd": "", "stdin": "/0", "stdout": "/1", "stderr": "/2"} {
		link := "/dev/" + name
		problems = append(problems, os.RemoveAll(link), os.Symlink("/proc/self/fd"+target, link))
	}
	for _, dir := range []string{wire.Workspace, "/etc", "/root", "/tmp"} {
		problems = append(problems, os.MkdirAll(dir, 0o755))
	}
	return errors.Join(append(problems,
		os.Chmod("/tmp", 0o777|fs.ModeSticky),
		replaceFile("/etc/hostname", hostname+"\n"),
		replaceFile("/etc/resolv.conf", fmt.Sprintf("nameserver %d.%d.%d.%d\n", ip[0], ip[1], ip[2], ip[3])),
		writeHosts(),
		linkMachineID(),
	)...)
}

// writeHosts writes /etc/hosts, unless the file already starts with Cubby's lines: a template may have added names.
func writeHosts() error {
	const ours = "127.0.0.1 localhost " + hostname + "\n::1 localhost\n"
	if current, err := os.ReadFile("/etc/hosts"); err == nil && strings.HasPrefix(string(current), ours) {
		return nil
	}
	return replaceFile("/etc/hosts", ours)
}

// replaceFile writes a file anew. It also replaces a dangling link, which many images have in /etc.
func replaceFile(path, content string) error {
	if err := os.RemoveAll(path); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(content), 0o644)
}
