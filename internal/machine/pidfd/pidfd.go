// Package pidfd holds processes by file descriptor, so that a signal never reaches another process that reuses the PID.
package pidfd

import (
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const killLimit = time.Minute

// Process is a handle on a process, which need not be a child of this one.
type Process struct {
	PID    int
	handle *os.File
	done   chan struct{}
}

// Open returns a handle on a process, or unix.ESRCH if there is none. reap, if set, is called once the process ends.
func Open(pid int, reap func()) (*Process, error) {
	p, err := pin(pid)
	if err != nil {
		return nil, err
	}
	go p.watch(reap)
	return p, nil
}

// Find returns a handle on the process with that PID, or nil if there is no such process or ours rejects it.
func Find(pid int, ours func(pid int) bool) (*Process, error) {
	if !ours(pid) {
		return nil, nil
	}
	p, err := pin(pid)
	if errors.Is(err, unix.ESRCH) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	// Check again, because the PID could have been reused before the handle pinned it.
	if !ours(pid) {
		return nil, p.handle.Close()
	}
	go p.watch(nil)
	return p, nil
}

// pin opens a pidfd, which refers to the same process even after its PID has been reused.
func pin(pid int) (*Process, error) {
	fd, err := unix.PidfdOpen(pid, unix.PIDFD_NONBLOCK)
	if err != nil {
		return nil, fmt.Errorf("pidfd_open: %w", err)
	}
	return &Process{PID: pid, handle: os.NewFile(uintptr(fd), "pidfd"), done: make(chan struct{})}, nil
}

// watch closes done when the process ends. It waits in Go's poller; os.Process.Wait would take a thread per machine.
func (p *Process) watch(reap func()) {
	defer close(p.done)
	defer p.handle.Close()
	p.awaitExit()
	if reap != nil {
		reap()
	}
}

// awaitExit waits until the pidfd is readable, which means that the process has ended.
func (p *Process) awaitExit() {
	raw, err := p.handle.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Read(func(fd uintptr) bool { // it fails only for a closed handle, and watch closes that afterwards
		for {
			ready, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
			if !errors.Is(err, unix.EINTR) {
				return ready > 0
			}
		}
	})
}

// Done is closed when the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Kill ends the processes, and waits until they have.
func Kill(processes ...*Process) error {
	for _, p := range processes {
		if raw, err := p.handle.SyscallConn(); err == nil {
			// Both calls fail only when the process has already ended.
			_ = raw.Control(func(fd uintptr) { _ = unix.PidfdSendSignal(int(fd), unix.SIGKILL, nil, 0) })
		}
	}
	limit := time.After(killLimit)
	for _, p := range processes {
		select {
		case <-p.done:
		case <-limit:
			return fmt.Errorf("process %d did not die within %v", p.PID, killLimit)
		}
	}
	return nil
}
