package firecracker

import (
	"errors"
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"

	"cubby/internal/machine"
	"cubby/internal/machine/vmm"
)

// tracee is Firecracker's main thread, stopped by ptrace. Only the thread that called seize may use the tracee.
// If that thread ends without calling release, Firecracker is killed.
type tracee struct {
	pid int
	// saved are the tracee's registers after the last system call that it made by itself.
	saved unix.PtraceRegs
}

// seize attaches to a process, and stops its main thread.
func seize(pid int) (*tracee, error) {
	const options = unix.PTRACE_O_TRACESYSGOOD | unix.PTRACE_O_EXITKILL
	_, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_SEIZE, uintptr(pid), 0, options, 0, 0)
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

// orGone turns the errors that mean "no such process" into machine.ErrGone.
func orGone(err error) error {
	if errors.Is(err, unix.ESRCH) || errors.Is(err, unix.ECHILD) {
		return machine.ErrGone
	}
	return err
}

// awaitStop returns the signal that stopped the tracee. It leaves an exit status for the process's owner to collect.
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

// step runs the tracee to the next start or end of a system call, and reads its registers.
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

// nextGuestRegion runs the tracee until it has mapped a part of the guest's memory. Firecracker maps nothing else
// with MAP_NORESERVE.
func (t *tracee) nextGuestRegion() (vmm.Region, error) {
	for {
		if err := t.step(&t.saved); err != nil {
			return vmm.Region{}, err
		}
		// At a call's start, the result register holds an error, so only a call's end matches.
		if r := t.saved; r.Orig_rax == unix.SYS_MMAP && r.R10&unix.MAP_NORESERVE != 0 && int64(r.Rax) > 0 {
			return vmm.Region{Address: int64(r.Rax), Size: int64(r.Rsi)}, nil
		}
	}
}

// mapOver maps a part of a file over a region, copy-on-write. It makes the tracee repeat its last system call with
// other arguments.
func (t *tracee) mapOver(over vmm.Region, fd int, offset int64) error {
	const syscallInstructionSize = 2
	call := t.saved
	call.Rip -= syscallInstructionSize
	call.Rax = unix.SYS_MMAP
	call.Rdi = uint64(over.Address)
	call.Rsi = uint64(over.Size)
	call.Rdx = unix.PROT_READ | unix.PROT_WRITE
	call.R10 = unix.MAP_PRIVATE | unix.MAP_FIXED | unix.MAP_NORESERVE
	call.R8 = uint64(fd)
	call.R9 = uint64(offset)
	if fd == anonymousFD {
		call.R10 |= unix.MAP_ANONYMOUS
	}
	if err := unix.PtraceSetRegs(t.pid, &call); err != nil {
		return orGone(err)
	}
	for range 2 { // to the call's start, and then to its end
		if err := t.step(&call); err != nil {
			return err
		}
	}
	if int64(call.Rax) != over.Address {
		return fmt.Errorf("map a snapshot's pages: %w", unix.Errno(-call.Rax))
	}
	return nil
}

// release restores the tracee's registers, and lets it run on.
func (t *tracee) release() error {
	if err := unix.PtraceSetRegs(t.pid, &t.saved); err != nil {
		return orGone(err)
	}
	return orGone(unix.PtraceDetach(t.pid))
}
