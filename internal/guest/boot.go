package guest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"cubby/internal/guest/proto/wire"
)

const hostname = "cubby"

type mount struct {
	source, target, kind string
	flags                uintptr
	options              string
}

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
	}
	for name, target := range map[string]string{"fd": "", "stdin": "/0", "stdout": "/1", "stderr": "/2"} {
		problems = append(problems, os.RemoveAll("/dev/"+name), os.Symlink("/proc/self/fd"+target, "/dev/"+name))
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
