package profile

import (
	"context"
	"fmt"
	"time"

	"cubby/internal/core"
)

// exclusiveLockTimeout is how long a sandbox of an exclusive profile waits for the sandbox that is running.
const exclusiveLockTimeout = 15 * time.Minute

// PrepareProfile implements host.Logins.
func (m *Manager) PrepareProfile(ctx context.Context, binding core.Binding) (exclusive bool, err error) {
	p, err := m.readAndPin(ctx, binding)
	return p.Exclusive, err
}

// LockProfile implements host.Logins. It waits only if the profile is exclusive.
func (m *Manager) LockProfile(ctx context.Context, binding core.Binding) (release func(), err error) {
	p, err := m.readAndPin(ctx, binding)
	if err != nil {
		return nil, err
	}
	if !p.Exclusive {
		return func() {}, nil
	}
	busy := core.Errorf(core.CodeProfileBusy,
		"profile %s is exclusive, and other sandboxes have had it for %v; delete or hibernate the one that is running",
		p.Name, exclusiveLockTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, exclusiveLockTimeout, busy)
	defer cancel()
	return m.stateOf(p.ID).exclusiveLock.Acquire(ctx)
}

// readAndPin returns a profile, and pins it to this host if it is of a kind that lives on one host.
func (m *Manager) readAndPin(ctx context.Context, binding core.Binding) (core.Profile, error) {
	p, err := m.profileOf(ctx, binding)
	if err != nil || !p.Pinned() {
		return p, err
	}
	return p, m.pinToThisHost(ctx, p)
}

// pinToThisHost makes this host the owner of a profile's in-memory state. It fails if another host is the owner.
func (m *Manager) pinToThisHost(ctx context.Context, p core.Profile) error {
	if p.Host == m.store.HostName() {
		return nil
	}
	m.pinLock.Lock()
	defer m.pinLock.Unlock()
	p, err := m.store.Profiles.ByID(ctx, p.ID)
	if err != nil {
		return fmt.Errorf("read the profile's host: %w", err)
	}
	if p.Host == "" {
		// This comes first, because guests can use the jars as soon as the profile is pinned here.
		if err := m.forgetJars(ctx, p.ID); err != nil {
			return err
		}
		p.Host, err = m.store.Owners.PinProfile(ctx, p.ID)
		if err != nil {
			return fmt.Errorf("pin the profile to this host: %w", err)
		}
	}
	if p.Host != m.store.HostName() {
		return core.Errorf(core.CodeNotReady, "profile %s has just gone to host %s; try again", p.Name, p.Host)
	}
	return nil
}

// forgetJars drops this host's cached copies of a profile's jars, and distrusts the checks that were made with them.
// The profile's last host may have died before it had saved a rotated token.
func (s *services) forgetJars(ctx context.Context, profileID string) error {
	logins, err := s.generations(ctx, profileID)
	if err != nil {
		return err
	}
	for _, login := range logins {
		if login.JarID == "" {
			continue
		}
		s.egress.ForgetJar(login.JarID)
		if err := s.store.Logins.DistrustCheck(ctx, login.ID); err != nil {
			return fmt.Errorf("distrust a generation's check: %w", err)
		}
	}
	return nil
}
