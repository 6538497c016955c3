package server

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cubby/internal/core"
	"cubby/internal/storage/store"
	"cubby/internal/sys/local"
)

// dataFolder is what a server keeps between starts.
type dataFolder struct {
	t       *testing.T
	dir     string
	records *store.Store
}

func newDataFolder(t *testing.T) dataFolder {
	newHome(t)
	dir := t.TempDir()
	records := must(store.Open(t.Context(), filepath.Join(dir, "cubby.db")))
	t.Cleanup(func() { check(t, records.Close()) })
	return dataFolder{t, dir, records}
}

// start returns the log of a start with that CUBBY_API_KEY.
func (d dataFolder) start(variable string) string {
	d.t.Setenv("CUBBY_API_KEY", variable)
	var log strings.Builder
	check(d.t, ensureAdminKey(d.t.Context(), d.records, d.dir, slog.New(slog.NewTextHandler(&log, nil))))
	return log.String()
}

func (d dataFolder) expect(secret, want string) {
	d.t.Helper()
	got := "refused"
	if key, err := d.records.Keys.BySecret(d.t.Context(), secret); err == nil {
		got = map[bool]string{true: "admin", false: "user"}[key.Admin]
	}
	if got != want {
		d.t.Errorf("%q is %s, and not %s", secret, got, want)
	}
}

func TestLocalKeyIsMadeOnceAndReplacedIfLost(t *testing.T) {
	d := newDataFolder(t)
	log := d.start("")
	first := must(local.LoadKey(d.dir))
	if log += d.start(" "); strings.Contains(log, first) || must(local.LoadKey(d.dir)) != first {
		t.Errorf("the key changed, or is in the log: %s", log)
	}
	d.expect(first, "admin")
	d.expect("", "refused")
	check(t, os.Remove(must(local.KeyPath(d.dir))))
	d.start("")
	d.expect(first, "refused")
	d.expect(must(local.LoadKey(d.dir)), "admin")
}

func TestChangingTheVariableRevokesItsFormerKey(t *testing.T) {
	d := newDataFolder(t)
	if log := d.start("hunter2\n"); !strings.Contains(log, "short") || strings.Contains(log, "hunter2") {
		t.Errorf("the log is %q", log)
	}
	d.expect("hunter2", "admin")
	second := core.NewSecret()
	d.start(second)
	d.expect("hunter2", "refused")
	d.expect(second, "admin")
}

func TestVariableNeitherPromotesNorRevivesAKey(t *testing.T) {
	d := newDataFolder(t)
	d.start("")
	check(t, d.records.Keys.Put(t.Context(), core.Key{ID: "key-user", Tenant: "guest"}, "leaked"))
	d.start("leaked")
	d.expect("leaked", "user")
	check(t, d.records.Keys.Delete(t.Context(), "key-user"))
	if log := d.start("leaked"); !strings.Contains(log, "revoked") {
		t.Errorf("the log is %q", log)
	}
	d.expect("leaked", "refused")
}
