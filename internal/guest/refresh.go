package guest

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"

	"cubby/internal/guest/proto/wire"
)

// refresh gives a restored copy its own identity and the current time, thaws it, and runs the user's hooks.
func (a *agent) refresh(c *call) error {
	r := c.Refresh
	if r == nil {
		return failf(wire.CauseInvalid, "a refresh needs its values")
	}
	a.changing.Lock()
	defer a.changing.Unlock()
	a.refreshes++
	stale, err := a.renew(r, c.socket)
	// Whatever fails, the processes must not stay frozen.
	if err := errors.Join(err, a.thaw()); err != nil {
		return err
	}
	if err := a.mountVolumes(r.Volumes); err != nil {
		return err
	}
	if r.Browser != nil {
		if err := a.login.SetSettings(*r.Browser); err != nil {
			return fmt.Errorf("apply the browser's settings: %w", err)
		}
	}
	var failures []string
	if r.Occasion == "" {
		// The guest goes on as it was, and the server will not check its login.
		a.login.ReleasePages()
	} else {
		failures = a.runHooks(r.Occasion)
	}
	return c.reply(wire.Refreshed{HookFailure: strings.Join(failures, "; "), Stale: stale})
}

// renew does all that must come before a frozen process runs again.
func (a *agent) renew(r *wire.Refresh, keep *os.File) ([]wire.Connection, error) {
	stale, err := system.renew(r, keep)
	if err != nil {
		return nil, err
	}
	a.addEnvironment(r.Env)
	a.mu.Lock()
	a.token = r.Token
	a.mu.Unlock()
	return stale, a.setIdentity(r.MachineID)
}

// configure sets a template's variables, and starts its resident browser if it has one.
func (a *agent) configure(c *call) error {
	if c.Config == nil {
		return failf(wire.CauseInvalid, "a configuration is missing")
	}
	a.addEnvironment(c.Config.Env)
	if len(c.Config.Browser) > 0 {
		a.changing.Lock()
		defer a.changing.Unlock()
		err := shareDownloadFolders()
		if err != nil {
			return fmt.Errorf("watch for download folders: %w", err)
		}
		a.browser, err = startBrowser(a.reaper, &a.login, c.Config.Browser)
		if err != nil {
			return err
		}
		a.addEnvironment(map[string]string{"CUBBY_CDP_URL": fmt.Sprintf("http://127.0.0.1:%d", browserPort)})
	}
	return c.reply(wire.Done{})
}

// settle prepares a template for its snapshot. It does once the work that every copy would otherwise repeat.
func (a *agent) settle(c *call) error {
	a.commands.forgetFinished()
	unix.Sync()
	runtime.GC()
	a.templateReady.Store(true)
	return c.reply(wire.Done{})
}

// warmUp runs an empty command during a new copy's refresh. The memory pages that the command
// faults in, and the code that an emulator translates, are then ready for the first real command.
func (a *agent) warmUp() {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return
	}
	defer null.Close()
	// A failure costs only speed.
	_, _ = a.reaper.spawn(process{
		argv:  []string{"/bin/sh", "-c", ":"},
		dir:   wire.Workspace,
		stdio: [3]*os.File{null, null, null},
		group: commandGroups,
	})
}
