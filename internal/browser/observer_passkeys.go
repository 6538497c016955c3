package browser

import (
	"context"
	"slices"
	"time"

	"cubby/internal/guest/proto/devtools"
)

// Passkeys returns the passkeys that were given, with their new counts, and the passkeys that the person has enrolled.
// A passkey outlasts the tab in which it was created.
func (o *Onlooker) Passkeys() []Passkey {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.passkeys)
}

// installAuthenticator gives a tab an authenticator, and reports whether that worked.
// A tab continues without one, because the person can still log in by other means.
func (o *Onlooker) installAuthenticator(page devtools.Page) bool {
	ctx, cancel := context.WithTimeout(context.Background(), callLimit)
	defer cancel()
	device, err := addAuthenticator(ctx, page.Session, o.Passkeys())
	if err != nil {
		return false
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.authenticators[page.ID] = device
	return true
}

// superviseAuthenticator replaces a tab's authenticator whenever Chromium drops it, as when a viewer leaves the tab.
// It returns when the tab has closed, or the connection has ended.
func (o *Onlooker) superviseAuthenticator(page devtools.Page) {
	const interval = 500 * time.Millisecond
	for {
		select {
		case <-page.Ended():
			return
		case <-time.After(interval):
		}
		o.mu.Lock()
		device, isOpen := o.authenticators[page.ID]
		o.mu.Unlock()
		if !isOpen {
			return
		}
		ctx, cancel := context.WithTimeout(context.Background(), callLimit)
		exists := device.exists(ctx)
		cancel()
		if !exists && !o.installAuthenticator(page) {
			return
		}
	}
}

// awaitAuthenticator waits up to inspectLimit for a tab to have its authenticator.
func (o *Onlooker) awaitAuthenticator(ctx context.Context, targetID string) {
	hasOne := func() bool {
		o.mu.Lock()
		defer o.mu.Unlock()
		for session := range o.authenticators {
			if o.pages[session].TargetID == targetID {
				return true
			}
		}
		return false
	}
	for start := time.Now(); !hasOne() && ctx.Err() == nil && time.Since(start) < inspectLimit; {
		time.Sleep(pollInterval)
	}
}

// recordPasskey records a passkey that a tab has created or used. It copies the passkey to the other tabs, whose counts
// would otherwise fall behind. The caller holds the lock.
func (o *Onlooker) recordPasskey(fromSession string, key Passkey) {
	if !o.withAuthenticator || !key.isValid() {
		return
	}
	if !updateSignCount(o.passkeys, key) {
		// An authenticator keeps one resident passkey for each account.
		o.passkeys = slices.DeleteFunc(o.passkeys, func(old Passkey) bool {
			return old.Resident && key.Resident && old.RPID == key.RPID && old.UserHandle == key.UserHandle
		})
		if len(o.passkeys) >= maxPasskeys {
			return
		}
		o.passkeys = append(o.passkeys, key)
	}
	var others []authenticator
	for session, device := range o.authenticators {
		if session != fromSession {
			others = append(others, device)
		}
	}
	// This runs in an event listener, which must not block on the connection.
	go func() {
		for _, device := range others {
			device.replace(key)
		}
	}()
}
