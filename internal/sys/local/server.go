package local

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	serverLockName   = "server.lock"
	announcementName = "server.json"

	announcementVersion = 1

	// ownerByte is locked by the data folder's one server. It locks sweptByte only
	// after removing its predecessor's announcement, so whoever sees that lock
	// and then reads an announcement has a current one.
	ownerByte = 0
	sweptByte = 1
)

// Server is what a running server announces about itself.
type Server struct {
	// Version is that of the file's format. Announce sets it.
	Version int    `json:"version"`
	URL     string `json:"url"`
	// PID is for people to read. Announce sets it if it is zero.
	PID int `json:"pid"`
	// OnDemand marks a server that the CLI started, and that exits when unused.
	OnDemand bool `json:"on_demand"`
	// CertFile is the absolute path of the certificate, if the server speaks TLS.
	CertFile string `json:"cert_file,omitempty"`
	// Settings holds the values given to the server by flag name, lists joined with commas.
	Settings map[string]string `json:"settings,omitempty"`
}

// LockDataDir makes the folder if need be, and claims it for this server until
// release is called or the process ends. Releasing withdraws the announcement.
func LockDataDir(dataDir string) (release func(), err error) {
	lock, err := openLockFile(dataDir, serverLockName)
	if err != nil {
		return nil, fmt.Errorf("lock the data folder: %w", err)
	}
	if err := claim(lock, dataDir); err != nil {
		lock.release()
		if errors.Is(err, errLocked) {
			return nil, fmt.Errorf("the data folder %s is in use by %s; stop it, or choose another --data-dir",
				dataDir, describeHolder(dataDir))
		}
		return nil, fmt.Errorf("lock the data folder %s: %w", dataDir, err)
	}
	return sync.OnceFunc(func() {
		_ = withdraw(dataDir) // without the lock, a leftover is never believed
		lock.release()
	}), nil
}

func claim(lock *lockFile, dataDir string) error {
	if err := lock.try(unix.F_WRLCK, ownerByte); err != nil {
		return err
	}
	if err := withdraw(dataDir); err != nil {
		return err
	}
	// The process id only serves describeHolder, so a full disk must not stop the server here.
	_, _ = unix.Pwrite(lock.fd, fmt.Appendf(nil, "%-10d\n", os.Getpid()), 0)
	return lock.try(unix.F_WRLCK, sweptByte)
}

func withdraw(dataDir string) error {
	if err := os.Remove(filepath.Join(dataDir, announcementName)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func describeHolder(dataDir string) string {
	if server, ok := Running(dataDir); ok {
		if server.OnDemand {
			return fmt.Sprintf("a server that the CLI started (process %d, %s), which exits once it has no sandboxes",
				server.PID, server.URL)
		}
		return fmt.Sprintf("another server (process %d, %s)", server.PID, server.URL)
	}
	if text, err := os.ReadFile(filepath.Join(dataDir, serverLockName)); err == nil {
		if pid, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil {
			return fmt.Sprintf("another server (process %d)", pid)
		}
	}
	return "another server"
}

// Announce tells CLIs where the server listens. The caller holds LockDataDir,
// already accepts connections, and has saved the local key.
func Announce(dataDir string, s Server) error {
	s.Version = announcementVersion
	if s.PID == 0 {
		s.PID = os.Getpid()
	}
	text, err := json.MarshalIndent(s, "", "  ")
	if err != nil {
		return fmt.Errorf("encode the server's announcement: %w", err)
	}
	if err := writeAtomically(filepath.Join(dataDir, announcementName), append(text, '\n')); err != nil {
		return fmt.Errorf("announce the server: %w", err)
	}
	return nil
}

// Running returns the data folder's server, if one holds the folder and has announced itself.
func Running(dataDir string) (Server, bool) {
	if heldAs(dataDir, serverLockName, sweptByte) == unix.F_UNLCK {
		return Server{}, false
	}
	text, err := os.ReadFile(filepath.Join(dataDir, announcementName))
	if err != nil {
		return Server{}, false
	}
	var server Server
	if err := json.Unmarshal(text, &server); err != nil || server.URL == "" {
		return Server{}, false
	}
	return server, true
}

// Locked reports whether a server holds the data folder, even one that is still starting.
func Locked(dataDir string) bool {
	return heldAs(dataDir, serverLockName, ownerByte) != unix.F_UNLCK
}
