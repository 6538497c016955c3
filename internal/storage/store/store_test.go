package store

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/pressly/goose/v3"

	"cubby/internal/core"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// open returns a store with the tenants a and b, at a path that a URL would misread.
func open(t *testing.T) (*Store, string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "my 100%?#.db")
	if postgres != nil {
		path = must(postgres.NewDatabase())
	}
	s := must(openAt(t, path))
	t.Cleanup(func() { check(t, s.Close()) })
	check(t, errors.Join(s.Tenants.Put(t.Context(), core.Tenant{Name: "a"}), s.Tenants.Put(t.Context(), core.Tenant{Name: "b"})))
	return s, path
}

func TestOlderSchemaIsMigratedAndKeepsItsRecords(t *testing.T) {
	onlyOnSQLite(t)
	ctx, path := t.Context(), filepath.Join(t.TempDir(), "old.db")
	old := must(sql.Open("sqlite", path))
	must(must(goose.NewProvider(goose.DialectSQLite3, old, sqliteMigrations())).UpTo(ctx, 1))
	must(old.ExecContext(ctx, `INSERT INTO tenants (name) VALUES ('a');
		INSERT INTO generations VALUES ('g', 'i', '', 1, 2, 3, 'qemu', 'kvm', 't');
		INSERT INTO sandboxes VALUES ('sb', 'a', 'running', '', 'base', 'g', 1, 2, 3, 'qemu', 'kvm', 't', 0, 0, 1, 'r', '{}', '{}', 1000, 5, NULL);
		INSERT INTO events VALUES ('sb', 0, 1000, 'created', 'why')`))
	check(t, old.Close())

	s := must(Open(ctx, path))
	defer func() { check(t, s.Close()) }()
	check(t, s.Keys.Put(ctx, core.Key{ID: "k", Tenant: "a"}, "secret"))
	got := must(s.Sandboxes.Get(ctx, "a", "sb"))
	if got.Origin != (core.Origin{Template: "base", GenerationID: "g"}) || got.Awake(time.UnixMilli(3000)) != 2*time.Second || !got.Lifecycle.Persistent {
		t.Errorf("got %+v", got)
	}
	if must(s.Events.List(ctx, "sb", 0))[0].Reason != "why" || must(s.Templates.Generation(ctx, "g")).ImageID != "i" {
		t.Error("an event or a generation has changed")
	}
}

func TestNewerSchemaIsRefused(t *testing.T) {
	s, path := open(t)
	must(s.db.ExecContext(t.Context(), "INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, TRUE)"))
	if _, err := openAt(t, path); err == nil || !strings.Contains(err.Error(), "version 9999") {
		t.Fatal(err)
	}
}

func TestFilesArePrivateAndHoldNoKey(t *testing.T) {
	onlyOnSQLite(t)
	s, path := open(t)
	secret := core.NewSecret()
	check(t, s.Keys.Put(t.Context(), core.Key{ID: "k", Tenant: "a"}, secret))
	var content []byte
	for _, file := range must(os.ReadDir(filepath.Dir(path))) {
		if mode := must(file.Info()).Mode(); mode != 0o600 || !strings.HasPrefix(file.Name(), filepath.Base(path)) {
			t.Errorf("there is %s, with mode %v", file.Name(), mode)
		}
		content = append(content, must(os.ReadFile(filepath.Join(filepath.Dir(path), file.Name())))...)
	}
	if bytes.Contains(content, []byte(secret)) || !bytes.Contains(content, []byte(hashKey(secret))) {
		t.Error("the files hold the key, or not its hash")
	}
	for _, wrong := range []string{"", hashKey(secret), secret + "x"} {
		if _, err := s.Keys.BySecret(t.Context(), wrong); !errors.Is(err, ErrNotFound) {
			t.Errorf("%q: %v", wrong, err)
		}
	}
}

func TestLastAdminKeyStaysAndADeletedKeyNeverReturns(t *testing.T) {
	s, _ := open(t)
	ctx := t.Context()
	for id, admin := range map[string]bool{"first": true, "second": true, "user": false} {
		check(t, s.Keys.Put(ctx, core.Key{ID: id, Tenant: "new", Admin: admin}, id+"-secret"))
	}
	check(t, s.Keys.Delete(ctx, "first"))
	if err := s.Keys.Delete(ctx, "second"); core.CodeOf(err) != core.CodeConflict || !must(s.Keys.BySecret(ctx, "second-secret")).Admin {
		t.Errorf("the last admin key: %v", err)
	}
	check(t, s.Keys.Put(ctx, core.Key{ID: "second", Tenant: "new", Admin: true}, "second-secret"))
	if err := s.Keys.Delete(ctx, "first"); !errors.Is(err, ErrNotFound) {
		t.Errorf("deleted twice: %v", err)
	}
	if err := s.Keys.Put(ctx, core.Key{ID: "again", Tenant: "new"}, "first-secret"); !errors.Is(err, ErrRevoked) {
		t.Errorf("put again: %v", err)
	}
	if _, err := s.Keys.BySecret(ctx, "first-secret"); !errors.Is(err, ErrNotFound) {
		t.Errorf("the deleted key: %v", err)
	}
}

func TestWriteOutlivesItsCaller(t *testing.T) {
	s, _ := open(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	tenant := core.Tenant{Name: "a", Quota: core.Quota{MaxSandboxes: 1, MaxMemoryMB: 2, MaxDiskMB: 3, MaxTemplates: 4}}
	check(t, s.Tenants.Put(ctx, tenant))
	if got := must(s.Tenants.Get(t.Context(), "a")); !reflect.DeepEqual(got, tenant) {
		t.Errorf("got %+v", got)
	}
}

func TestFullDatabaseIsAFullDisk(t *testing.T) {
	onlyOnSQLite(t)
	s, _ := open(t)
	must(s.db.ExecContext(t.Context(), "PRAGMA max_page_count = 1"))
	err := s.Keys.Put(t.Context(), core.Key{ID: "k", Tenant: "new", Label: strings.Repeat("x", 1<<20)}, "secret")
	if core.CodeOf(err) != core.CodeHostDiskFull || len(must(s.Tenants.List(t.Context()))) != 2 {
		t.Fatal(err)
	}
}
