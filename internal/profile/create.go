package profile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"cubby/internal/core"
	"cubby/internal/host"
	"cubby/internal/storage/store"
)

const (
	// maxForks bounds the forks that one create tries, and so the logins that one task can cause.
	maxForks = 3
	// lastUsedPrecision is how old a profile's LastUsedAt may be. It spares most forks a write.
	lastUsedPrecision = 10 * time.Second
)

// Create forks a profile's login, and returns a sandbox that is logged in, or says why not.
// With checkAnew it trusts no earlier check, unless the profile's owner has chosen how long checks are trusted.
func (m *Manager) Create(ctx context.Context, name string, spec host.Spec, checkAnew bool) (core.Sandbox, error) {
	if spec.FromSnapshot != "" {
		return core.Sandbox{}, invalid("give only one of profile and from_snapshot; " +
			"a snapshot of a profile's sandbox brings that profile with it")
	}
	if err := m.sandboxes.Validate(spec); err != nil {
		return core.Sandbox{}, err
	}
	requestedAt := time.Now()
	renewed := false
	for fork := 1; ; fork++ {
		p, err := m.markUsed(ctx, spec.Tenant, name)
		if err != nil {
			return core.Sandbox{}, err
		}
		login, justRenewed, err := m.generationToFork(ctx, p, requestedAt)
		if err != nil {
			return core.Sandbox{}, err
		}
		if checkAnew && p.Check.MaxAge == DefaultMaxAge && login.CheckedAt.Before(requestedAt) {
			if err := m.store.Logins.DistrustCheck(ctx, login.ID); err != nil {
				return core.Sandbox{}, fmt.Errorf("distrust the generation's check: %w", err)
			}
		}
		renewed = renewed || justRenewed || (fork > 1 && isRenewal(login))
		record, err := m.sandboxes.CreateFromLogin(ctx, spec, login.SnapshotID, renewed)

		stale, isStale := errors.AsType[*staleForkError](err)
		switch {
		case errors.Is(err, store.ErrNotFound) && fork < maxForks:
			continue // the generation has just been replaced
		case core.CodeOf(err) == core.CodeSnapshotDamaged && fork == 1:
			err = m.replaceDamaged(ctx, p, requestedAt, login)
		case !isStale:
			return record, err
		case fork == maxForks:
			err = required(p, "loses each new login at once (%v); "+
				"if the site rotates its token, give the profile --exclusive or --sealed", stale.cause)
		default:
			err = m.replaceStale(ctx, p, requestedAt, stale)
		}
		if err != nil {
			return core.Sandbox{}, err
		}
	}
}

// markUsed returns a profile, and records that a task is using it.
func (m *Manager) markUsed(ctx context.Context, tenant, name string) (core.Profile, error) {
	p, err := m.profileNamed(ctx, tenant, name)
	if err != nil || time.Since(p.LastUsedAt) < lastUsedPrecision {
		return p, err
	}
	p, err = m.amend(ctx, p.ID, func(p *core.Profile) {
		p.LastUsedAt = now()
		// The schedule stops for a profile that nobody uses, and must now start again.
		if p.RefreshAt.IsZero() && p.LoginID != "" && p.FailedLogins == 0 {
			p.RefreshAt = now().Add(lastUsedPrecision)
		}
	})
	return p, explainNotFound(name, err)
}

// generationToFork returns the current generation. If that is not up to date, it waits for a login or a rebuild.
func (m *Manager) generationToFork(
	ctx context.Context, p core.Profile, requestedAt time.Time,
) (login core.Login, justRenewed bool, err error) {
	if p.Revoked {
		return core.Login{}, false, revoked(p)
	}
	inputs, err := m.inputsDigest(ctx, p)
	if err != nil {
		return core.Login{}, false, err
	}
	login, err = m.currentLogin(ctx, p)
	if err != nil || isUpToDate(p, login, inputs) {
		return login, false, err
	}
	// A rebuild uses the current token, and a login does not.
	locks := exclusiveLockToo
	if needsLogin(p, login) {
		locks = jobLockOnly
	}
	login, err = m.runJob(ctx, jobSpec{p.Binding(), requestedAt, locks}, (*job).ensureUpToDate)
	return login, isRenewal(login), err
}

// replaceStale renews a generation whose fork was logged out. It fails if only that fork's settings were at fault.
func (m *Manager) replaceStale(
	ctx context.Context, p core.Profile, requestedAt time.Time, stale *staleForkError,
) error {
	login, err := m.renew(ctx, p.Binding(), requestedAt, stale.report)
	if err != nil {
		return err
	}
	if login.ID == stale.report.loginID {
		return required(p,
			"has a good login, but a fork with this network, proxy and settings is logged out: %v", stale.cause)
	}
	return nil
}

// replaceDamaged rebuilds a generation whose snapshot is damaged, from its cookies and storage, which are stored apart.
func (m *Manager) replaceDamaged(ctx context.Context, p core.Profile, requestedAt time.Time, damaged core.Login) error {
	_, err := m.runJob(ctx, jobSpec{p.Binding(), requestedAt, exclusiveLockToo}, func(j *job) error {
		if j.current.ID != damaged.ID {
			return nil
		}
		j.current.Inputs = "" // so that the generation is not up to date
		return j.ensureUpToDate()
	})
	return err
}

// SnapshotToPool implements host.Logins. An exclusive profile has no pooled machines, because their pages would wake
// with a token that has since been rotated.
func (m *Manager) SnapshotToPool(ctx context.Context, profileID string) (string, error) {
	p, err := m.store.Profiles.ByID(ctx, profileID)
	if errors.Is(err, store.ErrNotFound) {
		return "", nil
	}
	if err != nil {
		return "", fmt.Errorf("read the profile: %w", err)
	}
	if p.Revoked || p.Exclusive {
		return "", nil
	}
	login, err := m.currentLogin(ctx, p)
	if err != nil || needsLogin(p, login) {
		return "", err
	}
	return login.SnapshotID, nil
}

// SnapshotToResetTo implements host.Logins. A profile that has no generation logs in first.
func (m *Manager) SnapshotToResetTo(ctx context.Context, binding core.Binding, snapshotID string) (string, error) {
	logins, err := m.generations(ctx, binding.ProfileID)
	if err != nil {
		return "", err
	}
	if slices.ContainsFunc(logins, func(login core.Login) bool { return login.SnapshotID == snapshotID }) {
		return snapshotID, nil
	}
	login, err := m.renew(ctx, binding, time.Now(), logoutReport{})
	if err != nil {
		return "", err
	}
	return login.SnapshotID, nil
}
