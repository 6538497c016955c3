package guest

import (
	"io"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// nonblocking reads and writes a socket or a pipe that is in non-blocking mode, with the file's own deadlines.
//
// It differs from os.File in making raw system calls. After an idle moment, each ordinary system call wakes the Go
// runtime's monitor thread, which then polls for a while. Waking a thread is costly in a guest, and those wakes
// were most of the agent's work for each DevTools message.
type nonblocking struct{ file *os.File }

func (n nonblocking) Read(buffer []byte) (int, error) {
	if len(buffer) == 0 {
		return 0, nil
	}
	size, err := n.transfer(syscall.RawConn.Read, unix.SYS_READ, buffer)
	if size == 0 && err == nil {
		return 0, io.EOF
	}
	return size, err
}

func (n nonblocking) Write(data []byte) (written int, err error) {
	for written < len(data) && err == nil {
		var size int
		size, err = n.transfer(syscall.RawConn.Write, unix.SYS_WRITE, data[written:])
		written += size
	}
	return written, err
}

// readinessLoop is RawConn's Read or Write. It calls try each time that the file may be ready, until try returns true.
type readinessLoop func(conn syscall.RawConn, try func(fd uintptr) bool) error

// transfer makes one read or write, once the file is ready for it.
func (n nonblocking) transfer(whenReady readinessLoop, systemCall uintptr, buffer []byte) (int, error) {
	conn, err := n.file.SyscallConn()
	if err != nil {
		return 0, err
	}
	var size uintptr
	var errno syscall.Errno
	err = whenReady(conn, func(fd uintptr) bool {
		for errno = unix.EINTR; errno == unix.EINTR; {
			size, _, errno = unix.RawSyscall(systemCall, fd, uintptr(unsafe.Pointer(&buffer[0])), uintptr(len(buffer)))
		}
		return errno != unix.EAGAIN
	})
	if err != nil {
		return 0, err
	}
	if errno != 0 {
		return 0, errno
	}
	return int(size), nil
}
