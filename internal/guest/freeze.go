package guest

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"cubby/internal/guest/proto/wire"
)

// freeze suspends all processes but the agent until the next refresh. In a restored copy they then cannot draw a
// random number or read the clock before the refresh has reseeded the kernel and set the time.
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
	holdsProfile := func(v *mountedVolume) bool { return within(browserProfile, v.Path) }
	if f.Final && slices.ContainsFunc(a.volumes, holdsProfile) {
		a.browser = nil
	}
	closing := resident != a.browser
	a.changing.Unlock()

	// These steps run without the lock, so that a server that gives up on the freeze can refresh at once.
	if f.Final {
		_ = group(commandGroups).kill() // what survives is frozen below
	}
	if f.HoldPages && !a.reaper.isFrozen() {
		a.login.HoldPages(f.StopRequests)
	}
	if f.Checkpoint {
		if resident != nil && !a.reaper.isFrozen() {
			if tools := resident.session(); tools != nil {
				// On failure the older cookies stay. A hung browser must not keep the rest from being saved.
				_ = saveCookies(tools)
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
	if err := a.reaper.setFrozen(true); err != nil {
		return err
	}
	if f.Volumes {
		if err := a.freezeVolumes(); err != nil {
			return err
		}
	}
	return c.reply(wire.Done{})
}

// thaw undoes a freeze, if there is one. The caller holds a.changing.
func (a *agent) thaw() error {
	if !a.reaper.isFrozen() {
		return nil
	}
	return errors.Join(a.thawVolumes(), a.reaper.setFrozen(false))
}
