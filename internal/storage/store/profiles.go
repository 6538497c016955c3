package store

import (
	"context"
	"errors"
	"time"

	"cubby/internal/core"
)

type profileRow struct {
	ID             column `db:"id"`
	Tenant         column `db:"tenant"`
	Name           column `db:"name"`
	Host           column `db:"host"`
	Settings       column `db:"settings"`
	Proxy          column `db:"proxy"`
	SealedRecipe   column `db:"sealed_recipe"`
	LoginID        column `db:"login_id"`
	Generations    column `db:"generations"`
	Revoked        column `db:"revoked"`
	Resets         column `db:"resets"`
	UsedHosts      column `db:"used_hosts"`
	Failure        column `db:"failure"`
	Cause          column `db:"cause"`
	HasScreenshot  column `db:"has_screenshot"`
	FailedLogins   column `db:"failed_logins"`
	Credentials    column `db:"credentials"`
	PasswordOrigin column `db:"password_origin"`
	Passkeys       column `db:"passkeys"`
	CodeRequest    column `db:"code_request"`
	LostAt         column `db:"lost_at"`
	RetryAt        column `db:"retry_at"`
	RefreshAt      column `db:"refresh_at"`
	CreatedAt      column `db:"created_at"`
	LastUsedAt     column `db:"last_used_at"`
}

func bindProfile(key columnKey, p *core.Profile) profileRow {
	return profileRow{
		ID:             plain(&p.ID),
		Tenant:         plain(&p.Tenant),
		Name:           plain(&p.Name),
		Host:           plain(&p.Host),
		Settings:       asJSON(&p.ProfileSettings),
		Proxy:          asJSON(&p.Proxy),
		SealedRecipe:   plain(&p.SealedRecipe),
		LoginID:        plain(&p.LoginID),
		Generations:    plain(&p.Generations),
		Revoked:        plain(&p.Revoked),
		Resets:         plain(&p.Resets),
		UsedHosts:      key.json(usedHosts, &p.Used),
		Failure:        key.text(profileFailure, &p.Failure),
		Cause:          plain(&p.Cause),
		HasScreenshot:  plain(&p.HasScreenshot),
		FailedLogins:   plain(&p.FailedLogins),
		Credentials:    plain(&p.Credentials),
		PasswordOrigin: key.json(passwordOrigin, &p.PasswordOrigin),
		Passkeys:       key.json(passkeys, &p.Passkeys),
		CodeRequest:    key.json(codeRequest, &p.CodeRequest),
		LostAt:         asTime(&p.LostAt),
		RetryAt:        asTime(&p.RetryAt),
		RefreshAt:      asTime(&p.RefreshAt),
		CreatedAt:      asTime(&p.CreatedAt),
		LastUsedAt:     asTime(&p.LastUsedAt),
	}
}

var (
	profileTable  = newTable("profiles", bindProfile)
	updateProfile = "UPDATE profiles SET " + assignments(columnNames(profileRow{})) + " WHERE id = :id"
)

// ProfileStore keeps the records of profiles.
type ProfileStore struct{ *database }

// Put applies change to a tenant's profile, and returns the result.
// If the profile is new, change is given a record with only its id, its names and the time.
func (s ProfileStore) Put(ctx context.Context, tenant, name string, change func(*core.Profile)) (core.Profile, error) {
	return writeReturning(ctx, s.database, func(ctx context.Context, tx querier) (core.Profile, error) {
		profile, err := profileTable.get(ctx, tx, "WHERE tenant = $1 AND name = $2", tenant, name)
		if errors.Is(err, ErrNotFound) {
			return addProfile(ctx, tx, tenant, name, change)
		}
		if err != nil {
			return core.Profile{}, err
		}
		change(&profile)
		return profile, saveProfile(ctx, tx, profile)
	})
}

func addProfile(ctx context.Context, tx querier, tenant, name string, fill func(*core.Profile)) (core.Profile, error) {
	count, err := get[int](ctx, tx, "SELECT COUNT(*) FROM profiles WHERE tenant = $1", tenant)
	if err != nil {
		return core.Profile{}, err
	}
	if count >= core.MaxProfilesPerTenant {
		return core.Profile{}, core.Errorf(core.CodeTooLarge,
			"a tenant keeps at most %d profiles; delete one", core.MaxProfilesPerTenant)
	}
	now := time.Now().UTC().Truncate(time.Millisecond)
	profile := core.Profile{ID: core.NewID("profile"), Tenant: tenant, Name: name, CreatedAt: now}
	fill(&profile)
	return profile, tx.insert(ctx, "profiles", bindProfile(tx.key, &profile))
}

func saveProfile(ctx context.Context, tx querier, profile core.Profile) error {
	if err := tx.execNamed(ctx, updateProfile, bindProfile(tx.key, &profile)); err != nil {
		return err
	}
	if profile.HasScreenshot {
		return nil
	}
	return tx.exec(ctx, "DELETE FROM screenshots WHERE profile_id = $1", profile.ID)
}

// ProfileChange is an atomic change to a profile and its generations.
type ProfileChange struct {
	// Amend edits the profile as it is stored.
	Amend func(*core.Profile)
	// Added, if set, is a new generation, and SealedState is its cookies and storage.
	Added       *core.Login
	SealedState []byte
	// Dropped are the ids of the generations to delete.
	Dropped []string
	// SealedScreenshot, unless empty, replaces the profile's screenshot.
	SealedScreenshot []byte
}

// Change makes a change, and returns the resulting profile.
func (s ProfileStore) Change(ctx context.Context, id string, change ProfileChange) (core.Profile, error) {
	return writeReturning(ctx, s.database, func(ctx context.Context, tx querier) (core.Profile, error) {
		profile, err := profileTable.get(ctx, tx, "WHERE id = $1", id)
		if err != nil {
			return profile, err
		}
		change.Amend(&profile)
		if change.Added != nil {
			if err := addLogin(ctx, tx, change.Added, change.SealedState); err != nil {
				return profile, err
			}
		}
		for _, dropped := range change.Dropped {
			if err := tx.exec(ctx, "DELETE FROM logins WHERE id = $1", dropped); err != nil {
				return profile, err
			}
		}
		if len(change.SealedScreenshot) > 0 {
			profile.HasScreenshot = true
			err := tx.exec(ctx, `INSERT INTO screenshots (profile_id, sealed) VALUES ($1, $2)
				ON CONFLICT (profile_id) DO UPDATE SET sealed = $2`, id, change.SealedScreenshot)
			if err != nil {
				return profile, err
			}
		}
		return profile, saveProfile(ctx, tx, profile)
	})
}

// Get returns one of a tenant's profiles.
func (s ProfileStore) Get(ctx context.Context, tenant, name string) (core.Profile, error) {
	return profileTable.get(ctx, s.reader(), "WHERE tenant = $1 AND name = $2", tenant, name)
}

// ByID returns a profile of any tenant.
func (s ProfileStore) ByID(ctx context.Context, id string) (core.Profile, error) {
	return profileTable.get(ctx, s.reader(), "WHERE id = $1", id)
}

// List returns a tenant's profiles, by name.
func (s ProfileStore) List(ctx context.Context, tenant string) ([]core.Profile, error) {
	return profileTable.list(ctx, s.reader(), "WHERE tenant = $1 ORDER BY name", tenant)
}

// Due returns the id of the profile whose refresh is longest overdue. It skips those that other hosts own.
func (s ProfileStore) Due(ctx context.Context, now time.Time) (string, error) {
	return get[string](ctx, s.reader(), `SELECT id FROM profiles
		WHERE refresh_at > 0 AND refresh_at <= $1 AND host IN ('', $2)
		ORDER BY refresh_at LIMIT 1`, millis(now), s.host)
}

// Screenshot returns the encrypted screenshot of a profile's latest failure.
func (s ProfileStore) Screenshot(ctx context.Context, profileID string) ([]byte, error) {
	return get[[]byte](ctx, s.reader(), "SELECT sealed FROM screenshots WHERE profile_id = $1", profileID)
}

// Delete removes a profile, with its generations and its jars.
func (s ProfileStore) Delete(ctx context.Context, id string) error {
	return s.execOne(ctx, "DELETE FROM profiles WHERE id = $1", id)
}

// BoundSandboxes returns the ids of a profile's sandboxes, without deleted sandboxes and login sandboxes.
func (s ProfileStore) BoundSandboxes(ctx context.Context, profileID string) ([]string, error) {
	const query = "SELECT id FROM sandboxes WHERE profile_id = $1 AND status <> $2 AND NOT errand"
	return list[string](ctx, s.reader(), query, profileID, core.Deleted)
}

// ReleaseBoundSnapshots marks as deleted every snapshot that descends from a profile.
func (s ProfileStore) ReleaseBoundSnapshots(ctx context.Context, profileID string) error {
	return s.exec(ctx, "UPDATE snapshots SET released = TRUE, save_point = FALSE WHERE profile_id = $1", profileID)
}
