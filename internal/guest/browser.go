package guest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"cubby/internal/guest/login"
	"cubby/internal/guest/proto/devtools"
	"cubby/internal/guest/proto/wire"
)

const (
	browserUID        = 1000
	browserHome       = "/home/browser"
	browserProfile    = wire.BrowserProfile
	browserExtensions = browserHome + "/extensions"
	browserLog        = "/var/log/cubby-browser.log"
	browserPort       = wire.BrowserPort

	browserStartLimit                = 3 * time.Minute
	browserCloseLimit                = 30 * time.Second
	minRestartDelay, maxRestartDelay = 100 * time.Millisecond, 10 * time.Second
)

// browser supervises the resident browser.
type browser struct {
	reaper *reaper
	login  *login.Manager
	argv   []string
	// Closing stopping ends the supervisor at the browser's next exit. The supervisor then closes finished.
	stopping, finished chan struct{}
	// remoteClients has the address of each DevTools client that is outside the guest.
	remoteClients sync.Map

	mu sync.Mutex
	// tools is nil unless the browser is up, with its cookies loaded.
	tools *devtools.Conn
}

// startBrowser starts the supervisor, and returns once the browser answers. The result is never nil.
func startBrowser(r *reaper, manager *login.Manager, argv []string) (*browser, error) {
	b := &browser{reaper: r, login: manager, argv: argv, stopping: make(chan struct{}), finished: make(chan struct{})}
	ended := make(chan error, 1)
	go b.supervise(ended)
	deadline := time.Now().Add(browserStartLimit)
	for b.session() == nil || !browserAnswers() {
		select {
		case err := <-ended:
			log, _ := os.ReadFile(browserLog) // it may have failed before it had a log
			return b, failf(wire.CauseOther, "the browser did not start: %v: %s", err, log[max(0, len(log)-600):])
		case <-time.After(100 * time.Millisecond):
		}
		if time.Now().After(deadline) {
			return b, failf(wire.CauseOther, "the browser did not answer within %v", browserStartLimit)
		}
	}
	return b, nil
}

func (b *browser) session() *devtools.Conn {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.tools
}

func (b *browser) setSession(tools *devtools.Conn) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.tools = tools
}

// stop ends the browser for good. With closeFirst, the browser gets time to write out its profile before it is killed.
func (b *browser) stop(closeFirst bool) {
	close(b.stopping)
	var grace time.Duration
	if tools := b.session(); closeFirst && tools != nil {
		tools.Root().Tell("Browser.close", nil)
		grace = browserCloseLimit
	}
	for ; ; grace = 100 * time.Millisecond {
		select {
		case <-b.finished:
			return
		case <-time.After(grace):
			_ = browserGroup.kill() // retried until the supervisor has finished
		}
	}
}

// supervise restarts the browser, with a growing delay, until stop is called. It reports the first exit on ended.
func (b *browser) supervise(ended chan<- error) {
	defer close(b.finished)
	// The seccomp filter belongs to this thread and its children, so the thread is never unlocked.
	runtime.LockOSThread()
	if err := refuseWipeOnFork(); err != nil {
		ended <- err
		return
	}
	for delay := minRestartDelay; ; delay = min(2*delay, maxRestartDelay) {
		started := time.Now()
		err := b.run()
		select {
		case ended <- err:
		default:
		}
		if time.Since(started) > maxRestartDelay {
			delay = minRestartDelay
		}
		select {
		case <-b.stopping:
			return
		case <-time.After(delay):
		}
	}
}

// run starts the browser once, and returns why it ended.
func (b *browser) run() error {
	locksErr := removeProfileLocks()
	null, nullErr := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	theirCommands, commands, commandsErr := os.Pipe()
	answers, theirAnswers, answersErr := os.Pipe()
	defer closeAll(null, theirCommands, commands, answers, theirAnswers)
	if err := errors.Join(locksErr, nullErr, commandsErr, answersErr); err != nil {
		return err
	}
	_ = os.Rename(browserLog, browserLog+".1") // the old log, if there is one, may say why the last browser ended
	log, closeLog := createLog(browserLog, null)
	defer closeLog()
	cookies, haveCookies := readCookies()
	exited, err := b.reaper.spawn(process{
		argv:  b.arguments(),
		dir:   browserHome,
		stdio: [3]*os.File{null, log, log},
		extra: []*os.File{theirCommands, theirAnswers},
		group: browserGroup,
		// The browser does not get the commands' variables, which may hold a task's secrets.
		env:  []string{"HOME=" + browserHome, "USER=browser", "LANG=C.UTF-8", "PATH=/usr/bin:/bin", "CUBBY_RESIDENT=1"},
		user: &syscall.Credential{Uid: browserUID, Gid: browserUID},
	})
	if err != nil {
		return err
	}
	closeAll(theirCommands, theirAnswers)
	// These pipes live wholly inside the guest, so they are unbroken in every copy.
	tools := devtools.New(devtools.WriteTo(nonblocking{commands}))
	tools.Root().Listen((&pageGuard{tools: tools, visited: b.login.Visited}).onEvent)
	go func() {
		defer tools.End()
		defer downloaded.Interrupt()
		devtools.ReadFrom(nonblocking{answers}, tools.Deliver)
	}()
	if err := ask(tools, browserStartLimit, "Target.setAutoAttach", autoAttach, nil); err != nil {
		return errors.Join(err, browserGroup.kill())
	}
	pages := []devtools.Params{{"type": "page"}}
	tools.Root().Tell("Target.setDiscoverTargets", devtools.Params{"discover": true, "filter": pages})
	setDownloadFolder(tools)
	if haveCookies {
		if err := cookies.load(tools); err != nil {
			// A browser without its cookies is better than no browser.
			_, _ = fmt.Fprintln(log, "cubby: load the saved cookies:", err)
		}
	}
	if err := b.login.SetResident(tools); err != nil {
		return errors.Join(err, browserGroup.kill())
	}
	b.setSession(tools)
	defer b.setSession(nil)
	ending := fmt.Errorf("exit code %d", <-exited)
	_, _ = fmt.Fprintln(log, "cubby: the browser ended with", ending) // the restart does not depend on it
	return errors.Join(ending, browserGroup.kill())
}

// removeProfileLocks removes the files that, after a hard stop, would make Chromium think that the profile is in use.
func removeProfileLocks() error {
	locks, err := filepath.Glob(browserProfile + "/Singleton*")
	for _, lock := range locks {
		err = errors.Join(err, os.Remove(lock))
	}
	return err
}

// ask sends a command to the browser itself, and waits up to limit for the answer.
func ask(tools *devtools.Conn, limit time.Duration, method string, params devtools.Params, result any) error {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	return tools.Root().Ask(ctx, method, params, result)
}

// arguments returns the template's command line, plus the extensions in the browser's home and the agent's own flags.
func (b *browser) arguments() []string {
	argv := slices.Clone(b.argv)
	const flag = "--load-extension="
	manifests, _ := filepath.Glob(browserExtensions + "/*/manifest.json") // the pattern is valid
	isExtensionFlag := func(argument string) bool { return strings.HasPrefix(argument, flag) }
	for _, manifest := range manifests {
		if at := slices.IndexFunc(argv, isExtensionFlag); at >= 0 {
			argv[at] += "," + filepath.Dir(manifest)
		} else {
			argv = append(argv, flag+filepath.Dir(manifest))
		}
	}
	return append(argv,
		"--user-data-dir="+browserProfile,
		fmt.Sprintf("--remote-debugging-port=%d", browserPort),
		"--remote-debugging-pipe",
	)
}

// browserAnswers reports whether the resident browser serves HTTP on its DevTools port.
func browserAnswers() bool {
	socket, err := dialLoopback(browserPort)
	if err != nil {
		return false
	}
	defer socket.Close()
	if socket.SetReadDeadline(time.Now().Add(10*time.Second)) != nil {
		return false
	}
	if _, err := socket.WriteString("GET /json/version HTTP/1.1\r\nHost: localhost\r\n\r\n"); err != nil {
		return false
	}
	answer := make([]byte, 1024)
	size, err := socket.Read(answer)
	return err == nil && bytes.HasPrefix(answer[:size], []byte("HTTP/1.1 200"))
}
