package machine

import (
	"fmt"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// OnOwnThread runs work on a thread that ends with it, so that it may change namespaces.
func OnOwnThread(work func() error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() != unix.Getpid() {
			result <- work()
			return
		}
		// The main thread never ends, and is what /proc/self shows. While it is locked here, the retry gets another.
		defer runtime.UnlockOSThread()
		result <- OnOwnThread(work)
	}()
	return <-result
}

// OpenInNetworkOf calls open in another process's network namespace.
func OpenInNetworkOf(pid int, open func() (*os.File, error)) (file *os.File, err error) {
	namespace, err := os.Open(fmt.Sprintf("/proc/%d/ns/net", pid))
	if err != nil {
		return nil, err
	}
	defer namespace.Close()
	err = OnOwnThread(func() (err error) {
		if err := unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET); err != nil {
			return fmt.Errorf("enter the network namespace of process %d: %w", pid, err)
		}
		file, err = open()
		return err
	})
	return file, err
}
