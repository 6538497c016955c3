// Package guest is the agent that runs as PID 1 in every sandbox. It runs
// commands, moves files, mounts volumes, supervises the browser, holds
// the login, and makes a restored copy unique and current.
//
// It imports no host package, and nothing that links libc: it has to start from
// an initramfs that holds nothing else.
package guest

import (
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"cubby/internal/guest/login"
	"cubby/internal/guest/proto/wire"
)

const heartbeatInterval = 5 * time.Second

type agent struct {
	reaper   *reaper
	commands *commandTable
	login    login.Manager
	// templateReady is set in a template's snapshot, where the next call is the first call of a new copy.
	templateReady atomic.Bool

	// changing is held while the guest is frozen, refreshed or configured, and guards the fields below it.
	changing  sync.Mutex
	refreshes int
	machineID string
	browser   *browser
	volumes   []*mountedVolume

	mu    sync.Mutex
	token string // empty until the server's first call
	env   map[string]string
}

// Main prepares the machine and serves calls. It returns only on failure.
func Main() error {
	if len(os.Args) > 2 && os.Args[1] == login.LaunchCommand {
		return login.Launch(os.Args[2:])
	}
	if os.Getpid() != 1 {
		return errors.New("this program is the init of Cubby's guests, and does nothing on a host: run cubby instead")
	}
	// The agent mostly waits. With a second processor, each message would wake a second thread to look for work.
	runtime.GOMAXPROCS(1)
	// Signals are caught rather than ignored, because children would inherit an ignored signal.
	signal.Notify(make(chan os.Signal, 1))
	if slices.Contains(os.Args[1:], wire.OnGVisor) {
		system = gvisor{}
	}
	if err := system.boot(); err != nil {
		return err
	}
	listener, err := listen()
	if err != nil {
		return fmt.Errorf("listen: %w", err)
	}
	a := &agent{reaper: startReaper(), commands: &commandTable{}, env: map[string]string{
		"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
		"HOME": "/root",
		"USER": "root",
		// Without SHELL, bash would look it up in the user database at every start.
		"SHELL": shell(),
		"LANG":  "C.UTF-8",
	}}
	for {
		socket, err := listener.accept()
		if err != nil {
			// A guest that is short of memory or descriptors may recover.
			time.Sleep(100 * time.Millisecond)
			continue
		}
		if a.templateReady.Swap(false) {
			go a.warmUp()
		}
		go a.serve(socket)
	}
}

// call is one request in progress.
type call struct {
	*wire.Conn
	wire.Request
	socket *os.File
	// gone closes when a heartbeat has failed, or the call is over.
	gone chan struct{}
}

func (c *call) reply(value any) error { return c.Send(wire.KindMessage, value) }

// serve answers the one call that a connection carries.
func (a *agent) serve(socket *os.File) {
	defer socket.Close()
	c := &call{Conn: wire.NewConn(nonblocking{socket}), socket: socket, gone: make(chan struct{})}
	if err := c.Receive(&c.Request); err != nil {
		return
	}
	stopHeartbeat := c.startHeartbeat()
	err := a.dispatch(c)
	stopHeartbeat()
	if err != nil {
		// If this fails too, the server has gone and nobody is left to tell.
		_ = c.Send(wire.KindFailure, asFailure(err))
	}
	// The server hangs up first. Closing with its input unread would send a reset,
	// which can overtake the reply.
	if socket.SetReadDeadline(time.Now().Add(time.Minute)) == nil {
		_, _ = io.Copy(io.Discard, socket) // any outcome ends the wait
	}
}

// startHeartbeat sends heartbeats until stop is called or the server has gone, and then closes c.gone.
func (c *call) startHeartbeat() (stop func()) {
	done := make(chan struct{})
	go func() {
		defer close(c.gone)
		ticker := time.NewTicker(heartbeatInterval)
		defer ticker.Stop()
		for {
			select {
			case <-done:
				return
			case <-ticker.C:
				if c.WriteFrame(wire.KindHeartbeat, nil) != nil {
					return
				}
			}
		}
	}()
	return func() { close(done) }
}

var handlers = map[wire.Op]func(*agent, *call) error{
	wire.OpRefresh:   (*agent).refresh,
	wire.OpFreeze:    (*agent).freeze,
	wire.OpConfigure: (*agent).configure,
	wire.OpSettle:    (*agent).settle,
	wire.OpStart:     (*agent).startCommand,
	wire.OpTerminal:  (*agent).openTerminal,
	wire.OpFollow:    (*agent).followCommand,
	wire.OpCommands:  (*agent).listCommands,
	wire.OpKill:      (*agent).killCommand,
	wire.OpRead:      (*agent).readFile,
	wire.OpWrite:     (*agent).writeFile,
	wire.OpStat:      (*agent).statFile,
	wire.OpList:      (*agent).listDirectory,
	wire.OpMkdir:     (*agent).makeDirectory,
	wire.OpRemove:    (*agent).removeFile,
	wire.OpExport:    (*agent).exportRoot,

	wire.OpConnect:     (*agent).connect,
	wire.OpPorts:       (*agent).listPorts,
	wire.OpBrowsers:    (*agent).followBrowsers,
	wire.OpDownloads:   (*agent).listDownloads,
	wire.OpSetLogin:    (*agent).setLogin,
	wire.OpReadLogin:   (*agent).readLogin,
	wire.OpTakeLogout:  (*agent).takeLogout,
	wire.OpAwaitLogout: (*agent).awaitLogout,
}

// dispatch checks the call's token and protocol version, and runs the call's handler.
func (a *agent) dispatch(c *call) error {
	a.mu.Lock()
	authorized := subtle.ConstantTimeCompare([]byte(c.Token), []byte(a.token)) == 1
	a.mu.Unlock()
	if !authorized {
		return failf(wire.CauseRefused, "the agent refused the server's credential")
	}
	handler, known := handlers[c.Op]
	if !known || c.Version != wire.Version {
		return failf(wire.CauseOther, "the agent does not know call %q of protocol %d", c.Op, c.Version)
	}
	return handler(a, c)
}

// environment returns the variables for a command, extra taking precedence.
func (a *agent) environment(extra map[string]string) []string {
	a.mu.Lock()
	merged := maps.Clone(a.env)
	a.mu.Unlock()
	maps.Copy(merged, extra)
	list := make([]string, 0, len(merged))
	for name, value := range merged {
		list = append(list, name+"="+value)
	}
	return list
}

func (a *agent) addEnvironment(env map[string]string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	maps.Copy(a.env, env)
}
