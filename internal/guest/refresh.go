package guest

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"cubby/internal/guest/wire"
)

// refresh makes a restored copy unique and current.
func (a *agent) refresh(c *call) error {
	r := c.Refresh
	if r == nil {
		return failf(wire.CauseInvalid, "a refresh needs its values")
	}
	a.changing.Lock()
	defer a.changing.Unlock()
	a.refreshes++
	// Whatever fails, the processes must not stay frozen.
	if err := errors.Join(a.renew(r, c.socket), a.thaw()); err != nil {
		return err
	}
	if err := a.mountVolumes(r.Volumes); err != nil {
		return err
	}
	var failures []string
	if r.Occasion != "" {
		failures = a.runHooks(r.Occasion)
	}
	return c.reply(wire.Refreshed{HookFailure: strings.Join(failures, "; ")})
}

// renew does all that must come before a frozen process runs again.
func (a *agent) renew(r *wire.Refresh, keep *os.File) error {
	now := unix.NsecToTimespec(r.UnixNano)
	if err := unix.ClockSettime(unix.CLOCK_REALTIME, &now); err != nil {
		return fmt.Errorf("set the clock: %w", err)
	}
	if err := reseed(r.Seed); err != nil {
		return fmt.Errorf("reseed the kernel: %w", err)
	}
	if r.ResetConnections {
		if err := resetConnections(keep); err != nil {
			return fmt.Errorf("reset dead connections: %w", err)
		}
	}
	a.addEnvironment(r.Env)
	a.mu.Lock()
	a.token = r.Token
	a.mu.Unlock()
	return a.setIdentity(r.MachineID)
}

// reseed mixes seed in and rekeys at once; left alone, the kernel would go on
// with the snapshot's key for up to a minute.
func reseed(seed []byte) error {
	pool := struct {
		bits, size int32
		data       [64]byte
	}{}
	pool.size = int32(copy(pool.data[:], seed))
	pool.bits = pool.size * 8
	fd, err := unix.Open("/dev/urandom", unix.O_WRONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return errors.Join(ioctl(fd, unix.RNDADDENTROPY, unsafe.Pointer(&pool)), ioctl(fd, unix.RNDRESEEDCRNG, nil))
}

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
		if a.browser, err = startBrowser(a.reaper, c.Config.Browser); err != nil {
			return err
		}
		a.addEnvironment(map[string]string{"CUBBY_CDP_URL": fmt.Sprintf("http://127.0.0.1:%d", browserPort)})
	}
	return c.reply(wire.Done{})
}

// settle does now what every copy of the snapshot would otherwise do for itself.
func (a *agent) settle(c *call) error {
	a.commands.forgetFinished()
	unix.Sync()
	runtime.GC()
	a.baked.Store(true)
	return c.reply(wire.Done{})
}

// rehearse runs an empty command beside a new copy's refresh. The pages that it
// faults in, and the code that an emulator translates, are then ready for the first real one.
func (a *agent) rehearse() {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return
	}
	defer null.Close()
	// A failure costs only speed.
	_, _ = a.reaper.spawn(process{argv: []string{"/bin/sh", "-c", ":"}, dir: wire.Workspace, stdio: [3]*os.File{null, null, null}, group: commandGroups})
}
