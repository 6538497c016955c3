package store

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"cubby/internal/core"
)

const (
	profileColumns = `id, tenant, name, settings, proxy, sealed_recipe, login_id, generations, revoked, failure, has_screenshot,
		failed_logins, credentials, retry_at, refresh_at, created_at, last_used_at, host,
		cause, lost_at, password_origin, passkeys, code_request, used_hosts, resets`
	selectProfiles = "SELECT " + profileColumns + " FROM profiles "
)

func (k columnKey) profileFields(p *core.Profile) []any {
	return []any{
		&p.ID, &p.Tenant, &p.Name, asJSON{&p.ProfileSettings}, asJSON{&p.Proxy}, &p.SealedRecipe, &p.LoginID, &p.Generations, &p.Revoked, k.text(profileFailure, &p.Failure), &p.HasScreenshot,
		&p.FailedLogins, &p.Credentials, asTime{&p.RetryAt}, asTime{&p.RefreshAt}, asTime{&p.CreatedAt}, asTime{&p.LastUsedAt}, &p.Host,
		&p.Cause, asTime{&p.LostAt}, k.json(passwordOrigin, &p.PasswordOrigin), k.json(passkeys, &p.Passkeys), k.json(codeRequest, &p.CodeRequest),
		k.json(usedHosts, &p.Used), &p.Resets,
	}
}

func asBlob(blob *[]byte) []any { return []any{blob} }

// PutProfile stores what change makes of a tenant's profile, or of a new one, which has only its names and its time.
func (s *Store) PutProfile(ctx context.Context, tenant, name string, change func(*core.Profile)) (p core.Profile, err error) {
	err = s.write(ctx, func(ctx context.Context, tx *sql.Tx) error {
		if p, err = one(ctx, tx, s.key.profileFields, selectProfiles+"WHERE tenant = $1 AND name = $2", tenant, name); err == nil {
			change(&p)
			return s.saveProfile(ctx, tx, p)
		} else if !errors.Is(err, ErrNotFound) {
			return err
		}
		var others int
		if err := tx.QueryRowContext(ctx, "SELECT COUNT(*) FROM profiles WHERE tenant = $1", tenant).Scan(&others); err != nil {
			return err
		}
		if others >= core.MaxProfilesPerTenant {
			return core.Errorf(core.CodeTooLarge, "a tenant keeps at most %d profiles; delete one", core.MaxProfilesPerTenant)
		}
		p = core.Profile{ID: core.NewID("profile"), Tenant: tenant, Name: name, CreatedAt: time.Now().UTC().Truncate(time.Millisecond)}
		change(&p)
		return requireRow(tx.ExecContext(ctx, insert("profiles", profileColumns), s.key.profileFields(&p)...))
	})
	return p, err
}

func (s *Store) saveProfile(ctx context.Context, tx *sql.Tx, p core.Profile) error {
	_, err := tx.ExecContext(ctx, update("profiles", profileColumns, "id"), append(s.key.profileFields(&p), p.ID)...)
	if err == nil && !p.HasScreenshot {
		_, err = tx.ExecContext(ctx, "DELETE FROM screenshots WHERE profile_id = $1", p.ID)
	}
	return err
}

// ProfileChange is a step in a profile's life, made all or not at all.
type ProfileChange struct {
	// Amend is given the profile as it is stored.
	Amend func(*core.Profile)
	// Added is a new generation, with its state. Dropped are the ids of those that go.
	Added       *core.Login
	SealedState []byte
	Dropped     []string
	// SealedScreenshot, unless empty, replaces the profile's.
	SealedScreenshot []byte
}

// ChangeProfile makes a change, and returns the outcome.
func (s *Store) ChangeProfile(ctx context.Context, id string, change ProfileChange) (p core.Profile, err error) {
	err = s.write(ctx, func(ctx context.Context, tx *sql.Tx) error {
		if p, err = one(ctx, tx, s.key.profileFields, selectProfiles+"WHERE id = $1", id); err != nil {
			return err
		}
		run := func(statement string, args ...any) {
			if err == nil {
				_, err = tx.ExecContext(ctx, statement, args...)
			}
		}
		change.Amend(&p)
		if change.Added != nil {
			run(insert("logins", loginColumns), s.key.loginFields(change.Added)...)
			run(insert("login_states", "login_id, sealed"), change.Added.ID, change.SealedState)
		}
		for _, dropped := range change.Dropped {
			run("DELETE FROM logins WHERE id = $1", dropped)
		}
		if len(change.SealedScreenshot) > 0 {
			p.HasScreenshot = true
			run(insert("screenshots", "profile_id, sealed")+" ON CONFLICT (profile_id) DO UPDATE SET sealed = $2", id, change.SealedScreenshot)
		}
		if err != nil {
			return err
		}
		return s.saveProfile(ctx, tx, p)
	})
	return p, err
}

// Profile returns one of a tenant's profiles.
func (s *Store) Profile(ctx context.Context, tenant, name string) (core.Profile, error) {
	return one(ctx, s.db, s.key.profileFields, selectProfiles+"WHERE tenant = $1 AND name = $2", tenant, name)
}

// ProfileByID returns the profile that a record names.
func (s *Store) ProfileByID(ctx context.Context, id string) (core.Profile, error) {
	return one(ctx, s.db, s.key.profileFields, selectProfiles+"WHERE id = $1", id)
}

// Profiles returns a tenant's profiles by name.
func (s *Store) Profiles(ctx context.Context, tenant string) ([]core.Profile, error) {
	return all(ctx, s.db, s.key.profileFields, selectProfiles+"WHERE tenant = $1 ORDER BY name", tenant)
}

// DueProfile returns the id of the profile whose refresh is longest overdue, of those that are not another host's.
func (s *Store) DueProfile(ctx context.Context, now time.Time) (string, error) {
	return one(ctx, s.db, asID, "SELECT id FROM profiles WHERE refresh_at > 0 AND refresh_at <= $1 AND host IN ('', $2) ORDER BY refresh_at LIMIT 1", asTime{&now}, s.host)
}

// Screenshot returns the picture of a profile's latest failure, sealed.
func (s *Store) Screenshot(ctx context.Context, profileID string) ([]byte, error) {
	return one(ctx, s.db, asBlob, "SELECT sealed FROM screenshots WHERE profile_id = $1", profileID)
}

// DeleteProfile removes a profile, with its generations and its jars.
func (s *Store) DeleteProfile(ctx context.Context, id string) error {
	return s.exec(ctx, "DELETE FROM profiles WHERE id = $1", id)
}

// BoundSandboxes returns the ids of a profile's sandboxes, but for deleted ones and the server's own.
func (s *Store) BoundSandboxes(ctx context.Context, profileID string) ([]string, error) {
	return all(ctx, s.db, asID, "SELECT id FROM sandboxes WHERE profile_id = $1 AND status <> $2 AND NOT errand", profileID, core.Deleted)
}

// ReleaseBoundSnapshots hides every snapshot that descends from a profile.
func (s *Store) ReleaseBoundSnapshots(ctx context.Context, profileID string) error {
	return s.write(ctx, func(ctx context.Context, tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, "UPDATE snapshots SET released = TRUE, save_point = FALSE WHERE profile_id = $1", profileID)
		return err
	})
}
