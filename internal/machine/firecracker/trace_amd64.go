package firecracker

import (
	"errors"
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"

	"cubby/internal/machine"
	"cubby/internal/machine/vmm"
)

// tracee is Firecracker's first thread, stopped. Only the thread that seized it may use it.
// If that thread ends without a release, Firecracker is killed.
type tracee struct {
	pid int
	// own are its registers after the last system call of its own.
	own unix.PtraceRegs
}

func seize(pid int) (*tracee, error) {
	_, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_SEIZE, uintptr(pid), 0, unix.PTRACE_O_TRACESYSGOOD|unix.PTRACE_O_EXITKILL, 0, 0)
	if errno != 0 {
		return nil, vmm.ExplainAccess(orGone(errno))
	}
	t := &tracee{pid: pid}
	if err := unix.PtraceInterrupt(pid); err != nil {
		return nil, orGone(err)
	}
	_, err := t.awaitStop()
	return t, err
}

func orGone(err error) error {
	if errors.Is(err, unix.ESRCH) || errors.Is(err, unix.ECHILD) {
		return machine.ErrGone
	}
	return err
}

// awaitStop returns the signal that stopped it. It leaves an exit for the process's owner to collect.
func (t *tracee) awaitStop() (unix.Signal, error) {
	const trapped, statusOffset = 4, 24 // CLD_TRAPPED, and where siginfo_t has si_status
	var info unix.Siginfo
	err := error(unix.EINTR)
	for errors.Is(err, unix.EINTR) {
		err = unix.Waitid(unix.P_PID, t.pid, &info, unix.WEXITED|unix.WSTOPPED|unix.WNOWAIT|unix.WALL, nil)
	}
	if err == nil && info.Code != trapped {
		err = machine.ErrGone
	}
	return unix.Signal(*(*int32)(unsafe.Add(unsafe.Pointer(&info), statusOffset))), orGone(err)
}

// step runs it to the next start or end of a system call.
func (t *tracee) step(registers *unix.PtraceRegs) error {
	const atSystemCall = unix.SIGTRAP | 0x80
	if err := unix.PtraceSyscall(t.pid, 0); err != nil {
		return orGone(err)
	}
	signal, err := t.awaitStop()
	if err != nil {
		return err
	}
	if signal != atSystemCall {
		return fmt.Errorf("a signal (%v) reached Firecracker as it started", signal)
	}
	return orGone(unix.PtraceGetRegs(t.pid, registers))
}

// nextGuestRegion runs it until it has mapped a part of the guest's memory, which alone it maps with no reservation.
func (t *tracee) nextGuestRegion() (vmm.Region, error) {
	for {
		if err := t.step(&t.own); err != nil {
			return vmm.Region{}, err
		}
		// At a call's start the result is still an error.
		if r := t.own; r.Orig_rax == unix.SYS_MMAP && r.R10&unix.MAP_NORESERVE != 0 && int64(r.Rax) > 0 {
			return vmm.Region{Address: int64(r.Rax), Size: int64(r.Rsi)}, nil
		}
	}
}

// mapOver has it repeat its last call with other arguments, which map a part of a file over a region, copy-on-write.
func (t *tracee) mapOver(over vmm.Region, fd int, offset int64) error {
	const instructionSize = 2
	call := t.own
	call.Rip, call.Rax = call.Rip-instructionSize, unix.SYS_MMAP
	call.Rdi, call.Rsi, call.Rdx = uint64(over.Address), uint64(over.Size), unix.PROT_READ|unix.PROT_WRITE
	call.R10, call.R8, call.R9 = unix.MAP_PRIVATE|unix.MAP_FIXED|unix.MAP_NORESERVE, uint64(fd), uint64(offset)
	if fd == zeros {
		call.R10 |= unix.MAP_ANONYMOUS
	}
	err := orGone(unix.PtraceSetRegs(t.pid, &call))
	for range 2 {
		if err == nil {
			err = t.step(&call)
		}
	}
	if err == nil && int64(call.Rax) != over.Address {
		err = fmt.Errorf("map a snapshot's pages: %w", unix.Errno(-call.Rax))
	}
	return err
}

// release lets it go on as if nothing had happened.
func (t *tracee) release() error {
	if err := unix.PtraceSetRegs(t.pid, &t.own); err != nil {
		return orGone(err)
	}
	return orGone(unix.PtraceDetach(t.pid))
}
