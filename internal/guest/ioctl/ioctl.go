// Package ioctl makes the requests that x/sys/unix has no wrapper for.
package ioctl

import (
	"errors"
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// From linux/fs.h and linux/ext4.h.
const (
	FreezeFileSystem = 0xc0045877
	ThawFileSystem   = 0xc0045878
	TrimFileSystem   = 0xc0185879
	resizeExt4       = 0x40086610
)

// Pointer makes a request whose argument is a pointer, or nil.
func Pointer(fd int, request uintptr, argument unsafe.Pointer) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(argument)); errno != 0 {
		return fmt.Errorf("ioctl %#x: %w", request, errno)
	}
	return nil
}

// OnFile is Pointer for an open file.
func OnFile(file *os.File, request uintptr, argument unsafe.Pointer) error {
	return WithFD(file, func(fd int) error { return Pointer(fd, request, argument) })
}

// GrowVolume grows a mounted volume's file system to size bytes. The file is the volume's root folder.
func GrowVolume(root *os.File, size int64) error {
	const blockSize = 4096
	blocks := uint64(size / blockSize)
	return OnFile(root, resizeExt4, unsafe.Pointer(&blocks))
}

// WithFD calls use with a file's descriptor. Unlike Fd, it does not make the file blocking.
func WithFD(file *os.File, use func(fd int) error) error {
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	var result error
	err = raw.Control(func(fd uintptr) { result = use(int(fd)) })
	return errors.Join(err, result)
}
