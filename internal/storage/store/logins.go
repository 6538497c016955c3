package store

import (
	"context"
	"database/sql"
	"time"

	"cubby/internal/core"
)

const (
	loginColumns = `id, profile_id, number, source, snapshot_id, jar_id, revision, inputs, user_name, landed_url, sign_in_url, derived_check, http_basic, spare,
		dead, checked_at, refreshed_at, created_at, resets`
	selectLogins = "SELECT " + loginColumns + " FROM logins "
)

func (k columnKey) loginFields(l *core.Login) []any {
	return []any{
		&l.ID, &l.ProfileID, &l.Number, &l.Source, &l.SnapshotID, &l.JarID, &l.Revision, &l.Inputs, &l.User,
		k.text(landedURL, &l.LandedURL), k.text(signInURL, &l.SignInURL),
		k.json(derivedCheck, &l.Check), asJSON{&l.Basic}, k.json(spareCookies, &l.Spare),
		&l.Dead, asTime{&l.CheckedAt}, asTime{&l.RefreshedAt}, asTime{&l.CreatedAt}, &l.Resets,
	}
}

// CurrentLogin returns a profile's generation that is in service.
func (s *Store) CurrentLogin(ctx context.Context, profileID string) (core.Login, error) {
	return one(ctx, s.db, s.key.loginFields, selectLogins+"WHERE id = (SELECT login_id FROM profiles WHERE id = $1)", profileID)
}

// Logins returns a profile's generations, oldest first.
func (s *Store) Logins(ctx context.Context, profileID string) ([]core.Login, error) {
	return all(ctx, s.db, s.key.loginFields, selectLogins+"WHERE profile_id = $1 ORDER BY number", profileID)
}

// LoginState returns a generation's cookies and storage, sealed.
func (s *Store) LoginState(ctx context.Context, id string) ([]byte, error) {
	return one(ctx, s.db, asBlob, "SELECT sealed FROM login_states WHERE login_id = $1", id)
}

// ReviseLogin replaces a generation's state.
func (s *Store) ReviseLogin(ctx context.Context, id string, sealedState []byte) error {
	return s.write(ctx, func(ctx context.Context, tx *sql.Tx) error {
		if err := requireRow(tx.ExecContext(ctx, "UPDATE logins SET revision = revision + 1 WHERE id = $1", id)); err != nil {
			return err
		}
		return requireRow(tx.ExecContext(ctx, update("login_states", "sealed", "login_id"), sealedState, id))
	})
}

// NoteCheck records what is known of a generation. A zero time means that no check of it is to be trusted.
func (s *Store) NoteCheck(ctx context.Context, id string, passedAt time.Time, dead bool) error {
	return s.exec(ctx, update("logins", "checked_at, dead", "id"), asTime{&passedAt}, dead, id)
}

// DistrustCheck forgets when a generation last passed its check, so that its next fork makes one. The generation may be gone.
func (s *Store) DistrustCheck(ctx context.Context, id string) error {
	return s.write(ctx, func(ctx context.Context, tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, "UPDATE logins SET checked_at = 0 WHERE id = $1", id)
		return err
	})
}

// SetSpare replaces the names of a generation's cookies whose expiry is no matter.
func (s *Store) SetSpare(ctx context.Context, id string, names []string) error {
	return s.exec(ctx, update("logins", "spare", "id"), s.key.json(spareCookies, &names), id)
}

// AddJar stores a profile's sealed cookies, and its HTTP login if it has one.
func (s *Store) AddJar(ctx context.Context, profileID, id string, sealed, sealedBasic []byte) error {
	return s.exec(ctx, insert("jars", "id, profile_id, sealed, sealed_basic"), id, profileID, sealed, sealedBasic)
}

// JarBasic returns a jar's HTTP login, which is empty if it has none.
func (s *Store) JarBasic(ctx context.Context, id string) ([]byte, error) {
	return one(ctx, s.db, asBlob, "SELECT sealed_basic FROM jars WHERE id = $1", id)
}

// SaveJar replaces a jar's cookies.
func (s *Store) SaveJar(ctx context.Context, id string, sealed []byte) error {
	return s.exec(ctx, update("jars", "sealed", "id"), sealed, id)
}

// Jar returns them.
func (s *Store) Jar(ctx context.Context, id string) ([]byte, error) {
	return one(ctx, s.db, asBlob, "SELECT sealed FROM jars WHERE id = $1", id)
}

// DeleteUnusedJars removes a profile's jars that no generation has, and returns their ids.
func (s *Store) DeleteUnusedJars(ctx context.Context, profileID string) (ids []string, err error) {
	err = s.write(ctx, func(ctx context.Context, tx *sql.Tx) error {
		ids, err = all(ctx, tx, asID, "DELETE FROM jars WHERE profile_id = $1 AND id NOT IN (SELECT jar_id FROM logins WHERE profile_id = $1) RETURNING id", profileID)
		return err
	})
	return ids, err
}
