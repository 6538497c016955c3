package connect

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"cubby/internal/sys/local"
)

const maxLogBytes = 4 << 20

func logPath(dataDir string) string { return filepath.Join(dataDir, "server.log") }

// startIfElected starts a server and waits until it has published its address, unless another CLI is doing so.
func startIfElected(ctx context.Context, dataDir string, settings map[string]string) error {
	release, elected := local.TryStart(dataDir)
	if !elected {
		return nil
	}
	defer release()
	if local.Locked(dataDir) {
		return nil
	}
	trimLog(dataDir)
	exited, logStart, err := spawn(dataDir, settings)
	if err != nil {
		return fmt.Errorf("start a server: %w", err)
	}
	for {
		select {
		case <-ctx.Done():
			return ctx.Err() // the server exits by itself when no client holds it
		case status := <-exited:
			if local.Locked(dataDir) {
				return nil // a `cubby serve` locked the data folder first
			}
			reason := exitReason(dataDir, logStart, status)
			return fmt.Errorf("the server could not start: %s (log: %s)", reason, logPath(dataDir))
		case <-time.After(pollInterval):
			if _, ok := local.Running(dataDir); ok {
				return nil
			}
		}
	}
}

func spawn(dataDir string, settings map[string]string) (exited <-chan error, logStart int64, err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, 0, fmt.Errorf("find this program: %w", err)
	}
	log, err := os.OpenFile(logPath(dataDir), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, 0, err
	}
	defer func() { _ = log.Close() }() // only the server writes, through its own copy
	if logStart, err = log.Seek(0, io.SeekEnd); err != nil {
		return nil, 0, err
	}
	server := exec.Command(self, "serve", "--on-demand", "--listen", "127.0.0.1:0", "--data-dir", dataDir)
	server.Env = append(withoutCredentials(os.Environ()), "CUBBY_DATA_DIR="+dataDir)
	for name, value := range settings {
		server.Env = append(server.Env, "CUBBY_"+strings.ToUpper(strings.ReplaceAll(name, "-", "_"))+"="+value)
	}
	server.Stdout, server.Stderr = log, log
	// In its own session, the server does not get a Ctrl-C that is meant for one of the CLIs that share it.
	server.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := server.Start(); err != nil {
		return nil, 0, err
	}
	status := make(chan error, 1)
	go func() { status <- server.Wait() }()
	return status, logStart, nil
}

// withoutCredentials removes one command's credentials from the environment of a server that outlives the command.
func withoutCredentials(env []string) []string {
	return slices.DeleteFunc(env, func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return name == "CUBBY_LOGIN_PASSWORD" || name == "CUBBY_LOGIN_TOTP_SEED" || name == "CUBBY_PROXY_PASSWORD"
	})
}

// exitReason returns the line, among those logged since start, that best explains the server's exit.
func exitReason(dataDir string, start int64, status error) string {
	log, _ := os.ReadFile(logPath(dataDir)) // without a log, the exit status is reported
	text := strings.TrimSpace(string(log[min(start, int64(len(log))):]))
	if text == "" {
		if status == nil {
			return "it exited with no message"
		}
		return status.Error()
	}
	var line string
	for line = range strings.Lines(text) {
		if strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ") {
			break
		}
	}
	return strings.TrimPrefix(strings.TrimSpace(line), "cubby: ")
}

// trimLog moves the end of an overgrown log to server.log.1. It truncates in
// place, because a running server has the file open. A failure only leaves the log long.
func trimLog(dataDir string) {
	path := logPath(dataDir)
	info, err := os.Stat(path)
	if err != nil || info.Size() <= maxLogBytes {
		return
	}
	_ = copyTail(path, path+".1", info.Size()) // truncate even so, as on a full disk
	_ = os.Truncate(path, 0)
}

func copyTail(from, to string, size int64) error {
	log, err := os.Open(from)
	if err != nil {
		return err
	}
	defer log.Close()
	tail := make([]byte, maxLogBytes)
	if _, err := log.ReadAt(tail, size-maxLogBytes); err != nil {
		return err
	}
	return os.WriteFile(to, tail, 0o600)
}
