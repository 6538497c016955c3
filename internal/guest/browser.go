package guest

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"cubby/internal/guest/wire"
)

const (
	browserUID     = 1000
	browserHome    = "/home/browser"
	browserProfile = browserHome + "/profile"
	browserLog     = "/var/log/cubby-browser.log"
	browserPort    = 9222

	browserStartLimit                = 3 * time.Minute
	minRestartDelay, maxRestartDelay = 100 * time.Millisecond, 10 * time.Second
)

// startBrowser starts the resident browser, and returns once it answers.
func (a *agent) startBrowser(argv []string) error {
	argv = append(argv, "--user-data-dir="+browserProfile, fmt.Sprintf("--remote-debugging-port=%d", browserPort))
	if err := shareDownloadFolders(); err != nil {
		return fmt.Errorf("watch for download folders: %w", err)
	}
	ended := make(chan error, 1)
	go a.superviseBrowser(argv, ended)
	for deadline := time.Now().Add(browserStartLimit); !browserAnswers(); {
		select {
		case err := <-ended:
			log, _ := os.ReadFile(browserLog) // it may have failed before it had a log
			return failf(wire.CauseOther, "the browser did not start: %v: %s", err, log[max(0, len(log)-600):])
		case <-time.After(100 * time.Millisecond):
		}
		if time.Now().After(deadline) {
			return failf(wire.CauseOther, "the browser did not answer within %v", browserStartLimit)
		}
	}
	a.addEnvironment(map[string]string{"CUBBY_CDP_URL": fmt.Sprintf("http://127.0.0.1:%d", browserPort)})
	return nil
}

// superviseBrowser restarts the browser for ever, and reports its first end.
func (a *agent) superviseBrowser(argv []string, ended chan<- error) {
	// The filter belongs to this thread and its children, so the thread is never given back.
	runtime.LockOSThread()
	if err := refuseWipeOnFork(); err != nil {
		ended <- err
		return
	}
	delay := minRestartDelay
	for {
		started := time.Now()
		err := a.runBrowser(argv)
		select {
		case ended <- err:
		default:
		}
		if time.Since(started) > maxRestartDelay {
			delay = minRestartDelay
		}
		time.Sleep(delay)
		delay = min(2*delay, maxRestartDelay)
	}
}

func (a *agent) runBrowser(argv []string) error {
	// After a hard stop, these would make Chromium think that the profile is in use.
	locks, err := filepath.Glob(browserProfile + "/Singleton*")
	for _, lock := range locks {
		err = errors.Join(err, os.Remove(lock))
	}
	if err != nil {
		return err
	}
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer null.Close()
	log, err := os.Create(browserLog)
	if err == nil {
		defer log.Close()
	} else {
		log = null
	}
	exited, err := a.reaper.spawn(process{
		argv: argv, dir: browserHome, stdio: [3]*os.File{null, log, log}, group: browserGroup,
		// Not the commands' variables: those may hold a task's secrets.
		env:  []string{"HOME=" + browserHome, "USER=browser", "LANG=C.UTF-8", "PATH=/usr/bin:/bin"},
		user: &syscall.Credential{Uid: browserUID, Gid: browserUID},
	})
	if err != nil {
		return err
	}
	return errors.Join(fmt.Errorf("exit code %d", <-exited), browserGroup.kill())
}

func browserAnswers() bool {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return false
	}
	socket := os.NewFile(uintptr(fd), "devtools")
	defer socket.Close()
	if unix.SetsockoptTimeval(fd, unix.SOL_SOCKET, unix.SO_RCVTIMEO, &unix.Timeval{Sec: 10}) != nil ||
		unix.Connect(fd, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: browserPort}) != nil {
		return false
	}
	if _, err := socket.WriteString("GET /json/version HTTP/1.1\r\nHost: localhost\r\n\r\n"); err != nil {
		return false
	}
	answer := make([]byte, 1024)
	size, err := socket.Read(answer)
	return err == nil && bytes.HasPrefix(answer[:size], []byte("HTTP/1.1 200"))
}
