package guest

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"cubby/internal/guest/proto/wire"
)

// freeze holds all processes but the agent until the next refresh. In a copy
// they then cannot draw a number or read the clock before that is unique and current.
func (a *agent) freeze(c *call) error {
	f := c.Freeze
	if f == nil {
		return failf(wire.CauseInvalid, "a freeze needs its values")
	}
	if f.Capture {
		if err := system.checkCapture(); err != nil {
			return err
		}
	}
	if f.Forget {
		a.commands.forgetFinished()
	}
	a.changing.Lock()
	refreshes, resident := a.refreshes, a.browser
	if f.Final && slices.ContainsFunc(a.volumes, func(v *mountedVolume) bool { return within(browserProfile, v.Path) }) {
		a.browser = nil
	}
	closing := resident != a.browser
	a.changing.Unlock()

	// Without the lock, so that a server that gives up on this is not kept waiting.
	if f.Final {
		_ = group(commandGroups).kill() // what survives is frozen below
	}
	if f.HoldPages && !a.reaper.isHeld() {
		a.login.HoldPages(f.StopRequests)
	}
	if f.Checkpoint {
		if resident != nil && !a.reaper.isHeld() {
			if tools := resident.session(); tools != nil {
				_ = saveCookies(tools) // the older ones stand; a hung browser must not keep the rest from being saved
			}
		}
		if closing {
			resident.stop(true)
		}
		unix.Sync()
	}

	a.changing.Lock()
	defer a.changing.Unlock()
	if a.refreshes != refreshes {
		return failf(wire.CauseConflict, "the freeze was called off")
	}
	err := a.reaper.hold(true)
	if f.Volumes && err == nil {
		err = a.freezeVolumes()
	}
	if err != nil {
		return err
	}
	return c.reply(wire.Done{})
}

// thaw is called with a.changing held.
func (a *agent) thaw() error {
	if !a.reaper.isHeld() {
		return nil
	}
	return errors.Join(a.thawVolumes(), a.reaper.hold(false))
}
