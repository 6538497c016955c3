package local

import (
	"fmt"

	"golang.org/x/sys/unix"
)

const (
	usersLockName = "users.lock"

	useByte   = 0 // shared by CLIs; exclusive to a server that is retiring
	startByte = 1 // exclusive to the one CLI that is starting a server
)

// HoldServer keeps the folder's on-demand server, present or future, from
// retiring. If it is retiring already, HoldServer waits until it has gone.
func HoldServer(dataDir string) (release func(), err error) {
	lock, err := openLockFile(dataDir, usersLockName)
	if err != nil {
		return nil, fmt.Errorf("use the data folder: %w", err)
	}
	if err := lock.wait(unix.F_RDLCK, useByte); err != nil {
		lock.release()
		return nil, fmt.Errorf("use the data folder %s: %w", dataDir, err)
	}
	return lock.release, nil
}

// Held reports whether any CLI is between HoldServer and its release.
func Held(dataDir string) bool {
	return heldAs(dataDir, usersLockName, useByte) == unix.F_RDLCK
}

// TryRetire succeeds when no CLI holds the server, and then keeps new ones
// waiting. The server checks that it has no work, and either releases at once
// or holds on until it exits.
func TryRetire(dataDir string) (release func(), ok bool) {
	return tryExclusive(dataDir, useByte)
}

// TryStart elects, among CLIs that all found no server, the one that starts it.
func TryStart(dataDir string) (release func(), ok bool) {
	return tryExclusive(dataDir, startByte)
}

func tryExclusive(dataDir string, at int64) (release func(), ok bool) {
	lock, err := openLockFile(dataDir, usersLockName)
	if err != nil {
		return nil, false
	}
	if err := lock.try(unix.F_WRLCK, at); err != nil {
		lock.release()
		return nil, false
	}
	return lock.release, true
}
