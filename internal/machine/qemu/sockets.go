package qemu

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
)

// The sockets in a machine's folder.
const (
	controlSocket = "control.sock"
	guestSocket   = "guest.sock"
	gatewaySocket = "gateway.sock"
)

// inFolder calls use with a short alias of dir, because a socket's path can be only 107 bytes.
func inFolder[T any](dir string, use func(short string) (T, error)) (T, error) {
	folder, err := os.Open(dir)
	if err != nil {
		var none T
		return none, err
	}
	defer folder.Close()
	return use(fmt.Sprintf("/proc/self/fd/%d/", folder.Fd()))
}

// listenControl makes the monitor's socket ahead of QEMU, so that nothing has to poll for it.
func listenControl(dir string) (*os.File, error) {
	return inFolder(dir, func(short string) (*os.File, error) {
		listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: short + controlSocket})
		if err != nil {
			return nil, err
		}
		listener.SetUnlinkOnClose(false)
		defer listener.Close()
		return listener.File()
	})
}

func dialLink(dir string) (*net.UnixConn, error) {
	if err := os.Remove(filepath.Join(dir, gatewaySocket)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return inFolder(dir, func(short string) (*net.UnixConn, error) {
		local, remote := &net.UnixAddr{Name: short + gatewaySocket}, &net.UnixAddr{Name: short + guestSocket}
		link, err := net.DialUnix("unixgram", local, remote)
		if err != nil {
			return nil, err
		}
		if err := giveToVMM(short + gatewaySocket); err != nil {
			return nil, errors.Join(err, link.Close())
		}
		return link, nil
	})
}
