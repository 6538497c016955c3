package qemu

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"cubby/internal/disk"
	"cubby/internal/machine"
	"cubby/internal/tail"
)

const (
	identityName    = "process.json"
	identityVersion = 1
	killLimit       = time.Minute
	// vmmNiceness lets the server, and so a delete, run ahead of spinning guests.
	vmmNiceness = 5
)

// identity finds a machine's process again. The marker is on its command line:
// a PID alone may have passed to another process.
type identity struct {
	Version int    `json:"version"`
	Marker  string `json:"marker"`
	PID     int    `json:"pid,omitempty"`
}

// process is a running QEMU, held by a pidfd so that no signal can go astray.
type process struct {
	pid    int
	handle *os.File
	output tail.Buffer
	done   chan struct{}
	// state is set when done closes, unless the process was adopted.
	state *os.ProcessState
}

func (c *command) start() (*process, error) {
	dir, err := os.Open(c.dir)
	defer func() {
		for _, file := range append(c.files, dir) {
			_ = file.Close() // nothing was written through these
		}
	}()
	// The marker is saved first, so that a crash in between leaves a process that can be found.
	id, idPath := identity{Version: identityVersion, Marker: "cubby-" + rand.Text()}, filepath.Join(c.dir, identityName)
	if err := errors.Join(err, c.err, disk.WriteManifest(idPath, id)); err != nil {
		return nil, err
	}
	p := &process{done: make(chan struct{})}
	cmd := exec.Command(c.program, append([]string{"-name", id.Marker}, c.args...)...)
	cmd.Dir = fmt.Sprintf("/proc/self/fd/%d", dir.Fd())
	cmd.Env = []string{}
	cmd.ExtraFiles = c.files
	cmd.Stdout, cmd.Stderr = &p.output, &p.output
	cmd.SysProcAttr = confinement(c.kvm)
	if err := cmd.Start(); err != nil {
		return nil, explainStart(err)
	}
	p.pid, id.PID = cmd.Process.Pid, cmd.Process.Pid
	if p.handle, err = openHandle(p.pid); err != nil {
		return nil, errors.Join(err, cmd.Process.Kill(), cmd.Wait())
	}
	go p.watch(func() {
		_ = cmd.Wait() // the state says it all
		p.state = cmd.ProcessState
	})
	// Both are best efforts: should memory run out all the same, a guest goes before the server.
	_ = os.WriteFile(fmt.Sprintf("/proc/%d/oom_score_adj", p.pid), []byte("1000"), 0)
	_ = syscall.Setpriority(syscall.PRIO_PGRP, p.pid, vmmNiceness)
	if err := disk.WriteManifest(idPath, id); err != nil {
		return nil, errors.Join(err, p.kill())
	}
	return p, nil
}

func openHandle(pid int) (*os.File, error) {
	fd, err := unix.PidfdOpen(pid, unix.PIDFD_NONBLOCK)
	if err != nil {
		return nil, fmt.Errorf("pidfd_open: %w", err)
	}
	return os.NewFile(uintptr(fd), "pidfd"), nil
}

// watch waits in the poller; os.Process.Wait would hold a thread for each machine.
func (p *process) watch(reap func()) {
	defer close(p.done)
	defer p.handle.Close()
	if raw, err := p.handle.SyscallConn(); err == nil {
		_ = raw.Read(func(fd uintptr) bool { // only this function closes the handle
			for {
				ready, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
				if !errors.Is(err, unix.EINTR) {
					return ready > 0
				}
			}
		})
	}
	reap()
}

func (p *process) kill() error {
	if raw, err := p.handle.SyscallConn(); err == nil {
		// Both fail only when the process has ended.
		_ = raw.Control(func(fd uintptr) { _ = unix.PidfdSendSignal(int(fd), unix.SIGKILL, nil, 0) })
	}
	select {
	case <-p.done:
		return nil
	case <-time.After(killLimit):
		return fmt.Errorf("QEMU (pid %d) did not die within %v", p.pid, killLimit)
	}
}

// cause says why the process ended.
func (p *process) cause() error {
	var reason string
	switch {
	case p.state == nil:
		return errors.New("the machine stopped: its kernel panicked or shut down, or QEMU was killed")
	case p.state.Success():
		reason = "the guest's kernel panicked or shut down"
	default:
		reason = "QEMU ended with " + p.state.String()
	}
	if output := p.output.Last(12); output != "" {
		reason += ": " + output
	}
	return errors.New(reason)
}

// findProcess returns the process of the machine in dir, or machine.ErrGone.
func findProcess(dir string) (*process, error) {
	var id identity
	if err := disk.ReadManifest(filepath.Join(dir, identityName), identityVersion, &id); err != nil {
		// The file is not synced: only a restart of the host, which ends the process too, can damage it.
		return nil, fmt.Errorf("%w: %w", machine.ErrGone, err)
	}
	candidates := []int{id.PID}
	if id.PID == 0 {
		entries, err := os.ReadDir("/proc")
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if pid, err := strconv.Atoi(entry.Name()); err == nil {
				candidates = append(candidates, pid)
			}
		}
	}
	for _, pid := range candidates {
		if !hasMarker(pid, id.Marker) {
			continue
		}
		handle, err := openHandle(pid)
		if errors.Is(err, unix.ESRCH) {
			continue
		}
		if err != nil {
			return nil, err
		}
		// Asked again, because the PID could have changed hands before the handle pinned it.
		if !hasMarker(pid, id.Marker) {
			return nil, errors.Join(machine.ErrGone, handle.Close())
		}
		p := &process{pid: pid, handle: handle, done: make(chan struct{})}
		go p.watch(func() {})
		return p, nil
	}
	return nil, machine.ErrGone
}

func hasMarker(pid int, marker string) bool {
	commandLine, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return err == nil && bytes.Contains(commandLine, []byte("\x00-name\x00"+marker+"\x00"))
}

// privateMemory is what ending the process would free: its copies of guest
// pages, its own heap, and its page tables.
func (p *process) privateMemory() (int64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.pid))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, machine.ErrGone
	}
	var total int64
	for line := range bytes.Lines(status) {
		name, value, _ := bytes.Cut(line, []byte(":"))
		if slices.Contains([]string{"RssAnon", "VmSwap", "VmPTE"}, string(name)) {
			kilobytes, parseErr := strconv.ParseInt(string(bytes.Trim(value, " \t\nkB")), 10, 64)
			total, err = total+kilobytes<<10, errors.Join(err, parseErr)
		}
	}
	return total, err
}
