package browser

import (
	"context"
	"slices"
	"time"

	"cubby/internal/guest/proto/devtools"
)

// Passkeys returns those that were given, with their new counts, and those that the person has enrolled.
// They outlast the tab in which they were made.
func (o *Onlooker) Passkeys() []Passkey {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.passkeys)
}

// giveAuthenticator reports whether it could. A tab goes on without one, since the person can still log in by other means.
func (o *Onlooker) giveAuthenticator(page devtools.Page) bool {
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

// keepAuthenticator replaces a tab's authenticator whenever Chromium has dropped it, as it does when a viewer leaves the tab.
// It returns when the tab has closed, or the connection has ended.
func (o *Onlooker) keepAuthenticator(page devtools.Page) {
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
		if !exists && !o.giveAuthenticator(page) {
			return
		}
	}
}

// awaitAuthenticator returns when a tab has its authenticator, or has had its time.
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
	for start := time.Now(); !hasOne() && ctx.Err() == nil && time.Since(start) < lookLimit; {
		time.Sleep(pollInterval)
	}
}

// notePasskey records a passkey that a tab has made or used, and copies it to the other tabs, whose counts would fall behind.
// The caller holds the lock.
func (o *Onlooker) notePasskey(fromSession string, key Passkey) {
	if !o.withAuthenticator || !key.isValid() {
		return
	}
	if !withCount(o.passkeys, key) {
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
	// A listener must not wait for the connection.
	go func() {
		for _, device := range others {
			device.session.Tell("WebAuthn.removeCredential", devtools.Params{"authenticatorId": device.id, "credentialId": key.ID})
			device.session.Tell("WebAuthn.addCredential", devtools.Params{"authenticatorId": device.id, "credential": key})
		}
	}()
}
