package store

import (
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	sqlComment = regexp.MustCompile(`--.*`)
	sqlString  = regexp.MustCompile(`'[^']*'`)
	// columnDefinition matches a line of a CREATE TABLE, or an ADD COLUMN, and captures the text from the type on.
	columnDefinition = regexp.MustCompile(`(?m)(?:^\s+[a-z_0-9]+|(?i:ADD COLUMN)\s+\w+)\s+(\w.*)`)
	portableType     = regexp.MustCompile(`^(TEXT COLLATE "C"|BIGINT|BOOLEAN|BYTEA)([ ,;)]|$)`)
	// sqliteOnlyType matches, anywhere, a type that PostgreSQL lacks or treats differently.
	sqliteOnlyType = regexp.MustCompile(`(?i)\b(text|blob|integer|int|varchar|char|real)\b`)
)

// mistranslations returns the parts of a migration that would not mean the same on PostgreSQL.
func mistranslations(migration string) (faults []string) {
	migration = sqlComment.ReplaceAllString(migration, "")
	for _, literal := range sqlString.FindAllString(migration, -1) {
		if postgresDialect.Replace(literal) != literal {
			faults = append(faults, literal)
		}
	}
	translated := postgresDialect.Replace(sqlString.ReplaceAllString(migration, "''"))
	for _, match := range columnDefinition.FindAllStringSubmatch(translated, -1) {
		if !portableType.MatchString(match[1]) {
			faults = append(faults, match[0])
		}
	}
	uncollated := strings.ReplaceAll(translated, ` TEXT COLLATE "C"`, " ")
	return append(faults, sqliteOnlyType.FindAllString(uncollated, -1)...)
}

func TestMigrationsSurviveTranslation(t *testing.T) {
	onlyOnSQLite(t)
	for _, name := range must(fs.Glob(sqliteMigrations(), "*.sql")) {
		if faults := mistranslations(string(must(fs.ReadFile(sqliteMigrations(), name)))); len(faults) > 0 {
			t.Errorf("%s would differ on PostgreSQL: %q; write types as TEXT, BIGINT, BOOLEAN or BLOB", name, faults)
		}
	}
	for _, wrong := range []string{
		"ALTER TABLE t ADD COLUMN c text NOT NULL;",
		"ALTER TABLE t ADD COLUMN c\tTEXT NOT NULL;",
		"ALTER TABLE t ADD COLUMN c INTEGER NOT NULL;",
		"ALTER TABLE t ADD COLUMN c DATETIME;",
		"CREATE TABLE t (c blob);",
		"CREATE TABLE t (\n    c VARCHAR(8)\n);",
		"UPDATE t SET c = 'some TEXT';",
	} {
		if len(mistranslations(wrong)) == 0 {
			t.Errorf("%q passes", wrong)
		}
	}
}

func TestPostgresColumnsHaveSQLitesTypesAndOrder(t *testing.T) {
	onlyOnPostgres(t)
	s, _ := open(t)
	types := must(list[string](t.Context(), s.reader(), `SELECT DISTINCT concat_ws(' ', data_type, collation_name)
		FROM information_schema.columns WHERE table_schema = current_schema AND table_name <> 'goose_db_version'`))
	slices.Sort(types)
	if want := []string{"bigint", "boolean", "bytea", "text C"}; !slices.Equal(types, want) {
		t.Errorf("the columns have the types %q, want %q", types, want)
	}
}
