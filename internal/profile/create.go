package profile

import (
	"context"
	"errors"
	"slices"
	"time"

	"cubby/internal/core"
	"cubby/internal/host"
	"cubby/internal/storage/store"
)

const (
	// maxForks bounds the logins that one task can cause.
	maxForks = 3
	// usePrecision spares most forks a write.
	usePrecision = 10 * time.Second
)

// Create forks a profile's login, and returns a sandbox that is logged in, or says why not.
// With checkAnew it trusts no earlier check, unless the profile's owner has chosen how long checks are trusted.
func (m *Manager) Create(ctx context.Context, name string, spec host.Spec, checkAnew bool) (core.Sandbox, error) {
	if spec.FromSnapshot != "" {
		return core.Sandbox{}, invalid("give only one of profile and from_snapshot; a snapshot of a profile's sandbox brings that profile with it")
	}
	if err := m.host.Validate(spec); err != nil {
		return core.Sandbox{}, err
	}
	asked, renewed := time.Now(), false
	for forks := 1; ; forks++ {
		p, err := m.use(ctx, spec.Tenant, name)
		if err != nil {
			return core.Sandbox{}, err
		}
		login, isNew, err := m.serving(ctx, p, asked)
		if err != nil {
			return core.Sandbox{}, err
		}
		if checkAnew && p.Check.MaxAge == DefaultMaxAge && login.CheckedAt.Before(asked) {
			if err := m.Store.DistrustCheck(ctx, login.ID); err != nil {
				return core.Sandbox{}, err
			}
		}
		renewed = renewed || isNew || (forks > 1 && isRenewal(login))
		record, err := m.host.CreateFromLogin(ctx, spec, login.SnapshotID, renewed)
		stale, isStale := errors.AsType[*staleError](err)
		switch {
		case errors.Is(err, store.ErrNotFound) && forks < maxForks:
			continue // it has just been replaced
		case core.CodeOf(err) == core.CodeSnapshotDamaged && forks == 1:
			err = m.mend(ctx, p, asked, login)
		case !isStale:
			return record, err
		case forks == maxForks:
			return core.Sandbox{}, required(p, "loses each new login at once (%v); if the site rotates its token, give the profile --exclusive or --sealed", stale.why)
		default:
			if login, err = m.renew(ctx, p.Binding(), asked, stale.loginID, stale.confirmed); err == nil && login.ID == stale.loginID {
				err = required(p, "has a good login, but a fork with this network, proxy and settings is logged out: %v", stale.why)
			}
		}
		if err != nil {
			return core.Sandbox{}, err
		}
	}
}

func (m *Manager) use(ctx context.Context, tenant, name string) (core.Profile, error) {
	p, err := m.named(ctx, tenant, name)
	if err != nil || time.Since(p.LastUsedAt) < usePrecision {
		return p, err
	}
	p, err = m.Store.ChangeProfile(ctx, p.ID, store.ProfileChange{Amend: func(p *core.Profile) {
		// The schedule may have stopped for want of use.
		if p.LastUsedAt = now(); p.RefreshAt.IsZero() && p.LoginID != "" && p.FailedLogins == 0 {
			p.RefreshAt = now().Add(usePrecision)
		}
	}})
	return p, notFound(name, err)
}

// SnapshotToPool implements host.Logins. An exclusive profile has none: its page must not wake with a token that has since been rotated.
func (m *Manager) SnapshotToPool(ctx context.Context, profileID string) (string, error) {
	p, err := m.Store.ProfileByID(ctx, profileID)
	if errors.Is(err, store.ErrNotFound) || p.Revoked || p.Exclusive {
		return "", nil
	}
	login, loginErr := m.currentLogin(ctx, p)
	if err := errors.Join(err, loginErr); err != nil || needsLogin(p, login) {
		return "", err
	}
	return login.SnapshotID, nil
}

// SnapshotToResetTo implements host.Logins. A profile with no login logs in first.
func (m *Manager) SnapshotToResetTo(ctx context.Context, binding core.Binding, snapshotID string) (string, error) {
	logins, err := m.Store.Logins(ctx, binding.ProfileID)
	if err != nil {
		return "", err
	}
	if slices.ContainsFunc(logins, func(login core.Login) bool { return login.SnapshotID == snapshotID }) {
		return snapshotID, nil
	}
	login, err := m.renew(ctx, binding, time.Now(), "", false)
	return login.SnapshotID, err
}

// mend replaces a generation whose snapshot is damaged. Its cookies and storage are stored apart from that.
func (m *Manager) mend(ctx context.Context, p core.Profile, asked time.Time, damaged core.Login) error {
	return m.workInTurn(ctx, p.Binding(), asked, func(j *job) error {
		if j.current.ID != damaged.ID {
			return nil
		}
		j.current.Inputs = ""
		return j.fit()
	})
}

// Current returns a profile and its current login, for the choice of a host.
func (m *Manager) Current(ctx context.Context, tenant, name string) (core.Profile, core.Login, error) {
	p, err := m.Store.Profile(ctx, tenant, name)
	if err != nil {
		return p, core.Login{}, err
	}
	login, err := m.currentLogin(ctx, p)
	return p, login, err
}
