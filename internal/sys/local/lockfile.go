package local

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"
)

// lockFile carries open file description locks, one to a byte. Unlike flock,
// they can be tested without being taken, so a probe never gets in an owner's way.
//
// It holds a bare descriptor because the collector closes an unreferenced
// os.File, which would drop a lock that is meant to last for the process's life.
type lockFile struct {
	fd   int
	once sync.Once
}

var errLocked = errors.New("locked by another process")

func openLockFile(dataDir, name string) (*lockFile, error) {
	if err := os.MkdirAll(dataDir, 0o700); err != nil {
		return nil, err
	}
	path := filepath.Join(dataDir, name)
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_CREAT|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return &lockFile{fd: fd}, nil
}

// try takes a lock of kind F_RDLCK or F_WRLCK, or returns errLocked.
func (f *lockFile) try(kind int16, at int64) error {
	err := unix.FcntlFlock(uintptr(f.fd), unix.F_OFD_SETLK, &unix.Flock_t{Type: kind, Start: at, Len: 1})
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) {
		return errLocked
	}
	return err
}

// wait takes a lock, however long that needs.
func (f *lockFile) wait(kind int16, at int64) error {
	for {
		err := unix.FcntlFlock(uintptr(f.fd), unix.F_OFD_SETLKW, &unix.Flock_t{Type: kind, Start: at, Len: 1})
		if !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// release drops every lock. It may be called more than once.
func (f *lockFile) release() {
	f.once.Do(func() {
		// Closing alone is not enough: a child between fork and exec shares the
		// descriptor. Neither call can fail on one that is open and was never buffered.
		_ = unix.FcntlFlock(uintptr(f.fd), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_UNLCK})
		_ = unix.Close(f.fd)
	})
}

// heldAs returns the kind of lock on a byte: F_UNLCK if there is none, or if the file cannot be read.
func heldAs(dataDir, name string, at int64) int16 {
	file, err := os.Open(filepath.Join(dataDir, name))
	if err != nil {
		return unix.F_UNLCK
	}
	defer func() { _ = file.Close() }() // only read
	probe := unix.Flock_t{Type: unix.F_WRLCK, Start: at, Len: 1}
	if err := unix.FcntlFlock(file.Fd(), unix.F_OFD_GETLK, &probe); err != nil {
		return unix.F_UNLCK
	}
	return probe.Type
}
