package store

import (
	"context"
	"time"

	"cubby/internal/core"
)

type loginRow struct {
	ID              column `db:"id"`
	ProfileID       column `db:"profile_id"`
	Number          column `db:"number"`
	Source          column `db:"source"`
	SnapshotID      column `db:"snapshot_id"`
	JarID           column `db:"jar_id"`
	Revision        column `db:"revision"`
	Resets          column `db:"resets"`
	Inputs          column `db:"inputs"`
	User            column `db:"user_name"`
	LandedURL       column `db:"landed_url"`
	SignInURL       column `db:"sign_in_url"`
	Check           column `db:"derived_check"`
	Basic           column `db:"http_basic"`
	IgnoredExpiries column `db:"spare"`
	LoggedOut       column `db:"dead"`
	CheckedAt       column `db:"checked_at"`
	RefreshedAt     column `db:"refreshed_at"`
	CreatedAt       column `db:"created_at"`
}

func bindLogin(key columnKey, l *core.Login) loginRow {
	return loginRow{
		ID:              plain(&l.ID),
		ProfileID:       plain(&l.ProfileID),
		Number:          plain(&l.Number),
		Source:          plain(&l.Source),
		SnapshotID:      plain(&l.SnapshotID),
		JarID:           plain(&l.JarID),
		Revision:        plain(&l.Revision),
		Resets:          plain(&l.Resets),
		Inputs:          plain(&l.Inputs),
		User:            plain(&l.User),
		LandedURL:       key.text(landedURL, &l.LandedURL),
		SignInURL:       key.text(signInURL, &l.SignInURL),
		Check:           key.json(derivedCheck, &l.Check),
		Basic:           asJSON(&l.Basic),
		IgnoredExpiries: key.json(ignoredExpiries, &l.IgnoredExpiries),
		LoggedOut:       plain(&l.LoggedOut),
		CheckedAt:       asTime(&l.CheckedAt),
		RefreshedAt:     asTime(&l.RefreshedAt),
		CreatedAt:       asTime(&l.CreatedAt),
	}
}

var loginTable = newTable("logins", bindLogin)

// LoginStore keeps each profile's generations. ProfileStore.Change adds and drops them.
type LoginStore struct{ *database }

// Current returns the generation of a profile that is in service.
func (s LoginStore) Current(ctx context.Context, profileID string) (core.Login, error) {
	return loginTable.get(ctx, s.reader(), "WHERE id = (SELECT login_id FROM profiles WHERE id = $1)", profileID)
}

// List returns a profile's generations, oldest first.
func (s LoginStore) List(ctx context.Context, profileID string) ([]core.Login, error) {
	return loginTable.list(ctx, s.reader(), "WHERE profile_id = $1 ORDER BY number", profileID)
}

func addLogin(ctx context.Context, tx querier, login *core.Login, sealedState []byte) error {
	if err := tx.insert(ctx, "logins", bindLogin(tx.key, login)); err != nil {
		return err
	}
	return tx.exec(ctx, "INSERT INTO login_states (login_id, sealed) VALUES ($1, $2)", login.ID, sealedState)
}

// State returns a generation's cookies and storage, encrypted.
func (s LoginStore) State(ctx context.Context, id string) ([]byte, error) {
	return get[[]byte](ctx, s.reader(), "SELECT sealed FROM login_states WHERE login_id = $1", id)
}

// Revise replaces a generation's cookies and storage, and raises its revision.
func (s LoginStore) Revise(ctx context.Context, id string, sealedState []byte) error {
	return s.write(ctx, func(ctx context.Context, tx querier) error {
		if err := tx.execOne(ctx, "UPDATE logins SET revision = revision + 1 WHERE id = $1", id); err != nil {
			return err
		}
		return tx.execOne(ctx, "UPDATE login_states SET sealed = $1 WHERE login_id = $2", sealedState, id)
	})
}

// SetCheckResult records when a generation last passed its check, and whether it is logged out.
// A zero time means that no earlier check is to be trusted.
func (s LoginStore) SetCheckResult(ctx context.Context, id string, passedAt time.Time, loggedOut bool) error {
	return s.execOne(ctx, "UPDATE logins SET checked_at = $1, dead = $2 WHERE id = $3", millis(passedAt), loggedOut, id)
}

// DistrustCheck clears the time at which a generation last passed its check, so that its next fork is checked.
// A generation that is gone is no error.
func (s LoginStore) DistrustCheck(ctx context.Context, id string) error {
	return s.exec(ctx, "UPDATE logins SET checked_at = 0 WHERE id = $1", id)
}

// SetIgnoredExpiries replaces the names of a generation's cookies whose expiry needs no new login.
func (s LoginStore) SetIgnoredExpiries(ctx context.Context, id string, names []string) error {
	return s.execOne(ctx, "UPDATE logins SET spare = $1 WHERE id = $2", s.key.json(ignoredExpiries, &names), id)
}
