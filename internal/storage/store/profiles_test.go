package store

import (
	"context"
	"database/sql"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pressly/goose/v3"

	"cubby/internal/core"
)

func TestAReleasedProfileOpensWholeAndHasNoCheck(t *testing.T) {
	onlyOnSQLite(t)
	const released = 9
	ctx, path := t.Context(), filepath.Join(t.TempDir(), "old.db")
	old := must(sql.Open("sqlite", path))
	must(must(goose.NewProvider(goose.DialectSQLite3, old, sqliteMigrations())).UpTo(ctx, released))
	must(old.ExecContext(ctx, `INSERT INTO tenants (name) VALUES ('a');
		INSERT INTO profiles VALUES ('p', 'a', 'shop', '{"start_url": "https://shop.example/"}', '{}', x'01', 'l', 1, FALSE, '', FALSE, 0, '', 0, 0, 1000, 0, '');
		INSERT INTO logins VALUES ('l', 'p', 1, 'login', 'snap', 'jar', 0, 'inputs', 'ann', 'https://shop.example/in', '', 'digest', TRUE, '["spare"]', FALSE, 1, 2, 3);
		INSERT INTO login_states VALUES ('l', x'02');
		INSERT INTO jars VALUES ('jar', 'p', x'03')`))
	check(t, old.Close())

	s := must(Open(ctx, path))
	defer func() { check(t, s.Close()) }()
	profile, login := must(s.Profiles.Get(ctx, "a", "shop")), must(s.Logins.Current(ctx, "p"))
	sealed := string(profile.SealedRecipe) + string(must(s.Logins.State(ctx, "l"))) + string(must(s.Jars.Get(ctx, "jar"))) + string(must(s.Jars.Basic(ctx, "jar")))
	if profile.StartURL != "https://shop.example/" || profile.Check.None || sealed != "\x01\x02\x03" {
		t.Errorf("got %+v, and %q", profile, sealed)
	}
	if login.User != "ann" || login.LandedURL != "https://shop.example/in" || login.IgnoredExpiries[0] != "spare" || !login.HasSealedCookies() || login.Check.URL != "" {
		t.Errorf("got %+v", login)
	}
}

// openReleased returns an empty database with the released schema, and its address.
func openReleased(t *testing.T) (*sql.DB, string) {
	const released = 9
	address := filepath.Join(t.TempDir(), "old.db")
	driver, dialect, files := "sqlite", goose.DialectSQLite3, sqliteMigrations()
	if postgres != nil {
		address = must(postgres.NewDatabase())
		driver, dialect, files = "pgx", goose.DialectPostgres, postgresMigrations{}
	}
	old := must(sql.Open(driver, address))
	must(must(goose.NewProvider(dialect, old, files)).UpTo(t.Context(), released))
	return old, address
}

func TestAnUpgradeWaitsUntilNoOlderHostRuns(t *testing.T) {
	if postgres == nil {
		t.Skip("only a fleet has hosts, so the run on PostgreSQL has this")
	}
	old, address := openReleased(t)
	defer old.Close()
	must(old.ExecContext(t.Context(), "INSERT INTO hosts VALUES ('older', '', '', '', "+databaseNow+" + 60000, FALSE, FALSE, '{}')"))
	running, stop := context.WithCancel(t.Context())
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for ; running.Err() == nil; time.Sleep(20 * time.Millisecond) {
			must(old.ExecContext(t.Context(), "UPDATE hosts SET lease_until = lease_until + 1"))
		}
	})
	_, err := OpenPostgres(t.Context(), address)
	stop()
	renewing.Wait()
	if err == nil || !strings.Contains(err.Error(), "host older runs an older Cubby") {
		t.Errorf("beside a running host: %v", err)
	}
	must(old.ExecContext(t.Context(), "UPDATE hosts SET lease_until = "+databaseNow+" + 400"))
	check(t, must(OpenPostgres(t.Context(), address)).Close())
}

func TestAReleasedProfileKeepsItsPolicy(t *testing.T) {
	ctx := t.Context()
	old, path := openReleased(t)
	must(old.ExecContext(ctx, "INSERT INTO tenants (name) VALUES ('a')"))
	const reason = `"network":{"allow":null`
	policies := map[string]core.Network{
		`{"allow":null}`:                     {Open: true},
		`{"allow":null,"deny":["ads.test"]}`: {Open: true, Deny: []string{"ads.test"}},
		`{"allow":[]}`:                       {Allow: []string{}},
		`{"allow":["shop.test"]}`:            {Allow: []string{"shop.test"}},
	}
	for stored := range policies {
		settings := `{"reason":` + strconv.Quote(reason) + `,"template":"browser","network":` + stored + `}`
		must(old.ExecContext(ctx, "INSERT INTO profiles VALUES ($1, 'a', $1, $2, '{}', '', '', 0, FALSE, '', FALSE, 0, '', 0, 0, 1000, 0, '')", stored, settings))
	}
	check(t, old.Close())

	s := must(openAt(t, path))
	defer func() { check(t, s.Close()) }()
	for stored, want := range policies {
		if p := must(s.Profiles.Get(ctx, "a", stored)); !reflect.DeepEqual(p.Policy(), want) || p.Reason != reason {
			t.Errorf("%s has become %+v, with the reason %s", stored, p.Policy(), p.Reason)
		}
	}
}
