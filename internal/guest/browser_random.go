package guest

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

// refuseWipeOnFork makes madvise(MADV_WIPEONFORK) fail for this thread and its
// children.
//
// BoringSSL keeps its random generator's state in memory, and relies on that call to learn that the memory was copied.
// A snapshot copies the state unnoticed, and every copy would then make the same UUIDs and TLS keys.
// Without the call, BoringSSL mixes in fresh entropy each time.
func refuseWipeOnFork() error {
	const (
		numberOffset, archOffset, thirdArgumentOffset = 0, 4, 32 // in struct seccomp_data

		load   = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS
		ifSame = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
		answer = unix.BPF_RET | unix.BPF_K
	)
	filter := []unix.SockFilter{
		{Code: load, K: archOffset},
		{Code: ifSame, K: unix.AUDIT_ARCH_X86_64, Jf: 5},
		{Code: load, K: numberOffset},
		{Code: ifSame, K: unix.SYS_MADVISE, Jf: 3},
		{Code: load, K: thirdArgumentOffset},
		{Code: ifSame, K: unix.MADV_WIPEONFORK, Jf: 1},
		{Code: answer, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EINVAL)},
		{Code: answer, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return fmt.Errorf("install the browser's seccomp filter: %w", errno)
	}
	return nil
}
