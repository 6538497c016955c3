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

// browser keeps the resident browser running.
type browser struct {
	reaper *reaper
	login  *login.Keeper
	argv   []string
	// Closing dismissed ends the supervisor with the browser's next exit, and it then closes finished.
	dismissed, finished chan struct{}
	// visitors has the address of each client that is outside the guest.
	visitors sync.Map

	mu sync.Mutex
	// tools is nil unless the browser is up, with its cookies.
	tools *devtools.Conn
}

// startBrowser returns once the browser answers.
func startBrowser(r *reaper, keeper *login.Keeper, argv []string) (*browser, error) {
	b := &browser{reaper: r, login: keeper, argv: argv, dismissed: make(chan struct{}), finished: make(chan struct{})}
	ended := make(chan error, 1)
	go b.supervise(ended)
	for deadline := time.Now().Add(browserStartLimit); b.session() == nil || !browserAnswers(); {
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

// stop ends the browser for good. Asked to close, it first writes out its profile.
func (b *browser) stop(closeFirst bool) {
	close(b.dismissed)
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
			_ = browserGroup.kill() // tried again until it has gone
		}
	}
}

// supervise restarts the browser until it is dismissed, and reports its first end.
func (b *browser) supervise(ended chan<- error) {
	defer close(b.finished)
	// The filter belongs to this thread and its children, so the thread is never given back.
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
		case <-b.dismissed:
			return
		case <-time.After(delay):
		}
	}
}

func (b *browser) run() error {
	// After a hard stop, these would make Chromium think that the profile is in use.
	locks, err := filepath.Glob(browserProfile + "/Singleton*")
	for _, lock := range locks {
		err = errors.Join(err, os.Remove(lock))
	}
	null, nullErr := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	theirCommands, commands, commandsErr := os.Pipe()
	answers, theirAnswers, answersErr := os.Pipe()
	defer closeAll(null, theirCommands, commands, answers, theirAnswers)
	if err := errors.Join(err, nullErr, commandsErr, answersErr); err != nil {
		return err
	}
	_ = os.Rename(browserLog, browserLog+".1") // it may say why the last browser ended, if there was one
	log, err := os.Create(browserLog)
	if err == nil {
		defer log.Close()
	} else {
		log = null
	}
	cookies, haveCookies := readCookies()
	exited, err := b.reaper.spawn(process{
		argv: b.arguments(), dir: browserHome, stdio: [3]*os.File{null, log, log}, extra: []*os.File{theirCommands, theirAnswers}, group: browserGroup,
		// Not the commands' variables: those may hold a task's secrets.
		env:  []string{"HOME=" + browserHome, "USER=browser", "LANG=C.UTF-8", "PATH=/usr/bin:/bin", "CUBBY_RESIDENT=1"},
		user: &syscall.Credential{Uid: browserUID, Gid: browserUID},
	})
	if err != nil {
		return err
	}
	closeAll(theirCommands, theirAnswers)
	// These pipes live wholly inside the guest, so they are unbroken in every copy.
	tools := devtools.New(devtools.WriteTo(commands))
	tools.Root().Listen((&pageGuard{tools: tools, visited: b.login.Visited}).onEvent)
	go func() {
		defer tools.End()
		defer downloaded.Interrupt()
		devtools.ReadFrom(answers, tools.Deliver)
	}()
	if err := ask(tools, browserStartLimit, "Target.setAutoAttach", autoAttach, nil); err != nil {
		return errors.Join(err, browserGroup.kill())
	}
	tools.Root().Tell("Target.setDiscoverTargets", devtools.Params{"discover": true, "filter": []devtools.Params{{"type": "page"}}})
	directDownloads(tools)
	if haveCookies {
		if err := cookies.load(tools); err != nil {
			_, _ = fmt.Fprintln(log, "cubby: load the saved cookies:", err) // a browser without them is better than none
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

// ask sends the browser itself a command.
func ask(tools *devtools.Conn, limit time.Duration, method string, params devtools.Params, result any) error {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	return tools.Root().Ask(ctx, method, params, result)
}

// arguments adds the extensions in the browser's home to the template's.
func (b *browser) arguments() []string {
	argv := slices.Clone(b.argv)
	const flag = "--load-extension="
	manifests, _ := filepath.Glob(browserExtensions + "/*/manifest.json") // the pattern is valid
	for _, manifest := range manifests {
		if at := slices.IndexFunc(argv, func(argument string) bool { return strings.HasPrefix(argument, flag) }); at >= 0 {
			argv[at] += "," + filepath.Dir(manifest)
		} else {
			argv = append(argv, flag+filepath.Dir(manifest))
		}
	}
	return append(argv, "--user-data-dir="+browserProfile, fmt.Sprintf("--remote-debugging-port=%d", browserPort), "--remote-debugging-pipe")
}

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
