package store

import (
	"bytes"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pressly/goose/v3"

	"cubby/internal/core"
	"cubby/internal/sys/seal"
)

// chosen is the text of a guest or a page.
const chosen = "cookie.evil.test"

func keyOf(letter string) seal.Key { return must(seal.Parse([]byte(strings.Repeat(letter, 32)))) }

// storeChosen writes that text into every sealed column.
func storeChosen(t *testing.T, s *Store) {
	ctx := t.Context()
	record := running(t, s, core.Sandbox{ID: "sb", Failure: chosen})
	check(t, s.Egress.Save(ctx, "sb", []core.Egress{{Host: chosen, Reason: chosen}}, nil))
	check(t, s.Events.Add(ctx, "sb", core.Event{Reason: chosen}))
	check(t, addSnapshotOf(t, s, record, core.Snapshot{ID: "snap", Hosts: []string{chosen}}))
	profile := must(s.Profiles.Put(ctx, "a", "shop", func(p *core.Profile) {
		p.LoginID, p.Failure, p.PasswordOrigin.Origin = "login", chosen, chosen
		p.Passkeys.Sites, p.CodeRequest.Prompt = []string{chosen}, chosen
	}))
	login := core.Login{ID: "login", ProfileID: profile.ID, LandedURL: chosen, SignInURL: chosen}
	login.Check.URL = chosen
	must(s.Profiles.Change(ctx, profile.ID, ProfileChange{Amend: func(*core.Profile) {}, Added: &login, SealedState: []byte{1}}))
	check(t, s.Logins.SetIgnoredExpiries(ctx, "login", []string{chosen}))
}

func expectChosenIsRead(t *testing.T, s *Store) {
	t.Helper()
	ctx := t.Context()
	entry, profile := must(s.Egress.List(ctx, "sb"))[0], must(s.Profiles.Get(ctx, "a", "shop"))
	login := must(s.Logins.Current(ctx, profile.ID))
	got := slices.Concat([]string{
		entry.Host, entry.Reason, must(s.Events.List(ctx, "sb", 0))[0].Reason, must(s.Sandboxes.Get(ctx, "a", "sb")).Failure,
		profile.Failure, profile.PasswordOrigin.Origin, profile.CodeRequest.Prompt, login.LandedURL, login.SignInURL, login.Check.URL,
	}, must(s.Snapshots.Get(ctx, "a", "snap")).Hosts, profile.Passkeys.Sites, login.IgnoredExpiries)
	if !slices.Equal(got, slices.Repeat([]string{chosen}, 13)) {
		t.Errorf("got %q", got)
	}
}

// storedBytes returns SQLite's files, free pages and all, or the rows of each table in PostgreSQL.
func storedBytes(t *testing.T, s *Store, path string) (content []byte) {
	if postgres == nil {
		return append(must(os.ReadFile(path)), must(os.ReadFile(path+"-wal"))...)
	}
	for _, table := range importedTables {
		content = fmt.Append(content, must(list[string](t.Context(), s.reader(), "SELECT t::text FROM "+table+" t")))
	}
	return content
}

func TestWhatAGuestChoseIsNotStoredInTheClear(t *testing.T) {
	s, path := open(t)
	storeChosen(t, s)
	expectChosenIsRead(t, s)
	if content := storedBytes(t, s, path); bytes.Contains(content, []byte(chosen)) || !bytes.Contains(content, []byte("shop")) {
		t.Error("the database has the text in the clear, or cannot be searched")
	}
}

func TestClearTextIsSealedAndLeavesNoTrace(t *testing.T) {
	s, path := open(t)
	ctx := t.Context()
	storeChosen(t, s)
	// More than a batch, and rows that are deleted and so leave their text in free pages.
	must(s.db.ExecContext(ctx, `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1200)
		INSERT INTO egress SELECT 'sb', i, 0, '', 0, FALSE, '', 0, 0 FROM n`))
	for _, statement := range []string{
		`UPDATE egress SET host = 'X', reason = 'X'`, `DELETE FROM egress WHERE number >= 600`,
		`UPDATE events SET reason = 'X'`, `UPDATE sandboxes SET failure = 'X'`, `UPDATE snapshots SET hosts = '["X"]'`,
		`UPDATE profiles SET failure = 'X', password_origin = '{"origin": "X"}', passkeys = '{"sites": ["X"]}', code_request = '{"prompt": "X"}'`,
		`UPDATE logins SET landed_url = 'X', sign_in_url = 'X', derived_check = '{"url": "X"}', spare = '["X"]'`,
	} {
		must(s.db.ExecContext(ctx, strings.ReplaceAll(statement, "X", chosen)))
	}
	expectChosenIsRead(t, s)
	// The second round is a start that follows one which was cut short.
	for range 2 {
		check(t, s.SealClearText(ctx))
		expectChosenIsRead(t, s)
		if bytes.Contains(storedBytes(t, s, path), []byte(chosen)) {
			t.Fatal("the database still has the text in the clear")
		}
		check(t, s.execOne(ctx, "DELETE FROM settings WHERE name = $1", textSealedSetting))
	}
	if entries := must(s.Egress.List(ctx, "sb")); len(entries) != 600 || entries[599].Host != chosen {
		t.Errorf("%d entries are left", len(entries))
	}
}

func TestUndecryptableColumnsReadAsSafeFallbacks(t *testing.T) {
	s, _ := open(t)
	ctx := t.Context()
	running(t, s, core.Sandbox{ID: "other"})
	check(t, s.Events.Add(ctx, "other", core.Event{Reason: chosen}))
	if !must(s.HasSealedData(ctx)) {
		t.Error("an event does not count as needing the key")
	}
	storeChosen(t, s)
	s.UseKey(keyOf("l"))
	if got := must(s.Sandboxes.Get(ctx, "a", "sb")).Failure; got != unreadableText {
		t.Errorf("the failure is %q", got)
	}
	if !must(s.Snapshots.Get(ctx, "a", "snap")).MayHaveContacted("any.example") {
		t.Error("the snapshot passes for one from before a host")
	}
	s.key = columnKey{}
	if err := s.Events.Add(ctx, "sb", core.Event{Reason: chosen}); err == nil || !strings.Contains(err.Error(), "its key") {
		t.Errorf("with no key: %v", err)
	}
}

func TestAStoredSecretWithNoHeadersDoesNotGetAnyHeader(t *testing.T) {
	onlyOnSQLite(t)
	ctx, path := t.Context(), filepath.Join(t.TempDir(), "old.db")
	old := must(sql.Open("sqlite", path))
	must(must(goose.NewProvider(goose.DialectSQLite3, old, sqliteMigrations())).UpTo(ctx, 10))
	_, err := old.ExecContext(ctx, `INSERT INTO tenants (name) VALUES ('a');
		INSERT INTO secrets VALUES ('a', 'KEY', '["a.example"]', 'null', x'01', 1, 2, FALSE)`)
	check(t, errors.Join(err, old.Close()))

	s := must(openAt(t, path))
	defer func() { check(t, s.Close()) }()
	if got := must(s.Secrets.Get(ctx, "a", "KEY")); got.AnyHeader || len(got.Headers) != 0 || string(got.SealedValue) != "\x01" {
		t.Errorf("got %+v", got)
	}
}

func FuzzSealedColumn(f *testing.F) {
	key := columnKey{new(keyOf("k"))}
	for _, text := range []string{"", "null", chosen, sealedPrefix, sealedPrefix + "AQ", "\x00\xff"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		stored := must(key.seal(egressHost, text))
		if got := must(key.open(egressHost, stored, unreadableText)); got != text {
			t.Errorf("%q comes back as %q", text, got)
		}
		if got := must(key.open(egressReason, stored, unreadableText)); got != unreadableText && !isBlank(text) {
			t.Errorf("it opens in another column, as %q", got)
		}
		if got := must(key.open(egressHost, sealedPrefix+text, unreadableText)); got != unreadableText {
			t.Errorf("what was never sealed opens as %q", got)
		}
	})
}
