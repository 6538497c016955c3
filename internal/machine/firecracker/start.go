package firecracker

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"cubby/internal/machine"
	"cubby/internal/machine/cgroup"
	"cubby/internal/machine/vmm"
	"cubby/internal/sys/disk"
)

const (
	// consoleName is a named pipe in the machine's folder, so that the next server can go on reading the console.
	consoleName = "console"
	// maxStateSize is over ten times the size of the state that Firecracker writes for the largest guest.
	maxStateSize = 8 << 20
	startTimeout = time.Minute
)

// start returns a jailed Firecracker that answers on its API, and has no guest yet.
func (d *Driver) start(ctx context.Context, j jail) (*vm, error) {
	version, err := d.Version(ctx)
	if err != nil {
		return nil, err
	}
	id, err := vmm.NewIdentity(j.dir, programName)
	if err != nil {
		return nil, err
	}
	m := &vm{dir: j.dir, process: &vmm.Process{}}
	m.record = record{Version: recordVersion, Socket: id.Marker + ".socket"}
	m.api = api{dial: func() (net.Conn, error) {
		conn, err := m.dialAPI()
		if err == nil && d.wrapConn != nil {
			conn = d.wrapConn(conn)
		}
		return conn, err
	}}
	for _, volume := range j.volumes {
		m.Volumes = append(m.Volumes, volume.Path)
	}
	m.Groups, err = cgroup.For(id.Marker)
	if err != nil {
		return nil, err
	}
	if err := m.saveRecord(); err != nil {
		return nil, err
	}
	console, err := m.makeConsole()
	if err != nil {
		return nil, err
	}
	err = machine.OnOwnThread(func() error { return d.spawn(m, j, id, console) })
	_ = console.Close() // the console's reader sees EOF only once every copy is closed
	if err != nil {
		if m.link != nil {
			err = errors.Join(err, m.link.Close())
		}
		return nil, err
	}
	if err := m.awaitAPI(ctx); err != nil {
		return nil, m.failStart(ctx, err)
	}
	if err := m.openLog(); err != nil {
		return nil, m.failStart(ctx, err)
	}
	if err := errors.Join(m.Groups.ForbidSwap(), m.api.limitConsole(ctx, version)); err != nil {
		return nil, m.failStart(ctx, err)
	}
	return m, nil
}

// spawn builds the jail and starts the jailer. It changes its thread's namespaces, which the jailer inherits.
func (d *Driver) spawn(m *vm, j jail, id vmm.Identity, console *os.File) error {
	program, statErr := os.Stat(d.Firecracker)
	base, absErr := filepath.Abs(filepath.Join(j.dir, "jail"))
	uid, err := enterNamespaces()
	if err := errors.Join(statErr, absErr, err); err != nil {
		return err
	}
	// The jailer copies Firecracker in.
	root := filepath.Join(base, program.Name(), id.Marker, "root")
	if err := j.makeRoot(base, root, program.Size()+2*maxStateSize, uid); err != nil {
		return err
	}
	if err := makeTap(uid); err != nil {
		return err
	}
	m.link, err = openLink()
	if err != nil {
		return err
	}
	cmd := exec.Command(d.Jailer, "--id", id.Marker, "--exec-file", d.Firecracker, "--chroot-base-dir", base,
		"--uid", fmt.Sprint(uid), "--gid", fmt.Sprint(uid), "--resource-limit", fmt.Sprint("fsize=", j.largestFile()))
	cmd.Args = append(cmd.Args, groupArguments(m.Groups, j.hardware)...)
	// The rest are Firecracker's own arguments.
	cmd.Args = append(cmd.Args, "--", "--api-sock", m.Socket)
	cmd.Args = append(cmd.Args, "--log-path", logFile, "--level", "Error", "--module", "vmm")
	cmd.Dir, cmd.Env = "/", []string{}
	cmd.Stdout, cmd.Stderr = console, console
	if j.layer != nil {
		input, err := j.layer.openAsInput()
		if err != nil {
			return err
		}
		defer input.Close()
		cmd.Stdin = input
	}
	// The jailer's own --new-pid-ns would leave Firecracker an orphan, whose exit status nobody learns.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Cloneflags: unix.CLONE_NEWPID | unix.CLONE_NEWIPC}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("start the jailer: %w", err)
	}
	return m.process.Track(j.dir, id, cmd)
}

// groupArguments returns the jailer's cgroup limits. They leave room beyond the guest's size for Firecracker, KVM's
// tables and the host's cache of the drives.
func groupArguments(groups cgroup.Groups, size hardware) []string {
	const period = 100_000
	return []string{
		"--cgroup-version", "2", "--parent-cgroup", strings.TrimPrefix(filepath.Dir(groups.Path()), "/"),
		"--cgroup", fmt.Sprint("memory.max=", (size.MemoryMB+size.MemoryMB/16+256)<<20),
		"--cgroup", fmt.Sprint("cpu.max=", size.CPU*period+period/2, " ", period),
		"--cgroup", fmt.Sprint("pids.max=", size.CPU+16),
	}
}

func (m *vm) saveRecord() error {
	return disk.WriteManifest(filepath.Join(m.dir, recordName), m.record)
}

// makeConsole makes the console's pipe, and returns Firecracker's end. That end is non-blocking and open for reading
// too, so while no server reads the pipe, it neither blocks Firecracker nor breaks.
func (m *vm) makeConsole() (*os.File, error) {
	path := filepath.Join(m.dir, consoleName)
	if err := unix.Mkfifo(path, 0o600); err != nil {
		return nil, fmt.Errorf("make the guest's console: %w", err)
	}
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("open the guest's console: %w", err)
	}
	if err := m.followConsole(); err != nil {
		return nil, errors.Join(err, unix.Close(fd))
	}
	return os.NewFile(uintptr(fd), consoleName), nil
}

func (m *vm) followConsole() error {
	console, err := os.OpenFile(filepath.Join(m.dir, consoleName), os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	m.process.Follow(console)
	return nil
}

// openLog opens Firecracker's log, and keeps it open until the process has ended, since the jail vanishes then.
func (m *vm) openLog() error {
	file, err := m.openInJail(logFile, os.O_RDWR)
	if err != nil {
		return fmt.Errorf("open Firecracker's log: %w", err)
	}
	if err := m.log.attach(file, &m.process.Output); err != nil {
		return err
	}
	m.process.FinishOutput = m.log.close
	go func() {
		<-m.process.Done()
		m.log.close()
	}()
	return nil
}

// openInJail opens a file in the jail. It follows no link, because Firecracker can write the jail's root.
func (m *vm) openInJail(name string, flags int) (*os.File, error) {
	select {
	case <-m.process.Done():
		return nil, machine.ErrGone
	default:
		path := fmt.Sprintf("/proc/%d/root/%s", m.process.PID, name)
		return os.OpenFile(path, flags|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	}
}

func (m *vm) dialAPI() (net.Conn, error) {
	socket, err := m.openInJail(m.Socket, unix.O_PATH)
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	return net.Dial("unix", fmt.Sprint("/proc/self/fd/", socket.Fd()))
}

// awaitAPI polls until Firecracker listens. The server cannot pass in a ready socket, because the jailer closes every
// inherited descriptor.
func (m *vm) awaitAPI(ctx context.Context) error {
	began := time.Now()
	for {
		conn, err := m.dialAPI()
		if err == nil {
			return conn.Close()
		}
		if ctx.Err() != nil || errors.Is(err, machine.ErrGone) || time.Since(began) > startTimeout {
			return fmt.Errorf("reach Firecracker's API: %w", vmm.ExplainAccess(err))
		}
		time.Sleep(min(time.Since(began)/16+100*time.Microsecond, 20*time.Millisecond))
	}
}
