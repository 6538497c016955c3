package store

import (
	"errors"
	"fmt"
	"os"
	"testing"

	"cubby/e2e/fixture"
	"cubby/e2e/fixture/suite"
)

// postgres is nil while the tests run on SQLite.
var postgres *fixture.Postgres

// TestMain runs every test on each database.
func TestMain(m *testing.M) {
	code := m.Run()
	var err error
	// The tests crash the server and not the kernel, so fsync would only slow them down.
	if postgres, err = fixture.StartPostgres("127.0.0.1", "fsync = off"); errors.Is(err, fixture.ErrNoPostgres) {
		err = suite.SkipMain("every test on PostgreSQL", err)
	} else if err == nil {
		fmt.Println("on PostgreSQL:")
		code = max(code, m.Run())
		err = postgres.Close()
	}
	if err != nil {
		fmt.Println(err)
		code = 1
	}
	os.Exit(code)
}

func onlyOnSQLite(t *testing.T) {
	if postgres != nil {
		t.Skip("it is about SQLite's file")
	}
}

func openAt(t *testing.T, address string) (*Store, error) {
	open := Open
	if postgres != nil {
		open = OpenPostgres
	}
	s, err := open(t.Context(), address)
	if err == nil {
		s.UseKey(keyOf("k"))
	}
	return s, err
}
