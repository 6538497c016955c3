package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"cubby/client"
	"cubby/e2e/fixture"
)

// copyRecords makes many copies of a server's one hibernated sandbox, with its save point and its events.
const copyRecords = `
	CREATE TEMP TABLE numbers AS
		WITH RECURSIVE up(n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM up WHERE n < %d) SELECT n FROM up;
	CREATE TEMP TABLE a AS SELECT s.*, n FROM sandboxes s, numbers;
	CREATE TEMP TABLE b AS SELECT s.*, n FROM snapshots s, numbers;
	CREATE TEMP TABLE c AS SELECT e.*, n FROM events e, numbers;
	UPDATE a SET id = 'sb-' || n, head_id = 'snap-' || n, created_at = created_at + n;
	UPDATE b SET id = 'snap-' || n, sandbox_id = 'sb-' || n, number = NULL;
	UPDATE c SET sandbox_id = 'sb-' || n;
	ALTER TABLE a DROP COLUMN n; ALTER TABLE b DROP COLUMN n; ALTER TABLE c DROP COLUMN n;
	INSERT INTO sandboxes SELECT * FROM a; INSERT INTO snapshots SELECT * FROM b; INSERT INTO events SELECT * FROM c`

// filledServer is a server with many hibernated records. Their snapshots' folders exist, and are empty.
type filledServer struct {
	*fixture.Server
	size                int
	start, create, page samples
}

// newFilledServer returns a server on the testbed's driver, which is not started or filled yet.
func newFilledServer(like *testbed, size int) *filledServer {
	return &filledServer{size: size, Server: &fixture.Server{
		Programs: like.Programs,
		Home:     filepath.Join(like.Home, fmt.Sprint("records-", size)),
		DNS:      noResolver.String(),
		Flags:    []string{"--driver", like.host.Driver, "--prepare", "none"},
	}}
}

// fill leaves the server stopped.
func (s *filledServer) fill(ctx context.Context) error {
	if err := os.MkdirAll(s.Home, 0o700); err != nil {
		return err
	}
	if err := s.Start(); err != nil {
		return err
	}
	made, err := s.Client.CreateSandbox(ctx, client.CreateRequest{Template: "base"})
	if err != nil {
		return err
	}
	if _, err := s.Client.Hibernate(ctx, made.ID, client.HibernateRequest{}); err != nil {
		return err
	}
	s.Stop(syscall.SIGTERM)
	for n := 2; n <= s.size; n++ {
		if err := os.Mkdir(filepath.Join(s.DataDir(), "snapshots", fmt.Sprint("snap-", n)), 0o700); err != nil {
			return err
		}
	}
	db, err := sql.Open("sqlite", filepath.Join(s.DataDir(), "cubby.db"))
	if err != nil {
		return fmt.Errorf("open the database: %w", err)
	}
	defer db.Close()
	if _, err := db.ExecContext(ctx, fmt.Sprintf(copyRecords, s.size)); err != nil {
		return fmt.Errorf("copy the records: %w", err)
	}
	return nil
}

func (s *filledServer) remove() error {
	closeErr := s.Close()
	return errors.Join(closeErr, os.RemoveAll(s.Home))
}

// measure times ten pages and a create. Every fourth trial, from the first, begins with a timed restart.
func (s *filledServer) measure(ctx context.Context, trial int) error {
	if trial%4 == 0 {
		s.Stop(syscall.SIGTERM)
		start := time.Now()
		if err := s.Start(); err != nil {
			return err
		}
		s.start.addSince(start)
	}
	for i := range 10 {
		// A prime step spreads the pages over the table.
		after := fmt.Sprint("sb-", 2+(trial*10+i)*7919%(s.size-200))
		start := time.Now()
		page, err := s.Client.ListSandboxesAfter(ctx, after, 100)
		if err != nil {
			return err
		}
		s.page.addMillisecondsSince(start)
		if len(page) != 100 {
			return errors.New("a page is not whole")
		}
	}
	return timeCreate(ctx, s.Client, "base", &s.create)
}

// benchRecords checks that a host does not slow down as its database grows. It measures two servers alternately.
func benchRecords(ctx context.Context, like *testbed, rounds int) (err error) {
	few := newFilledServer(like, 2000)
	many := newFilledServer(like, 20_000)
	both := []*filledServer{few, many}
	for _, s := range both {
		defer func() { err = errors.Join(err, s.remove()) }()
		if err := s.fill(ctx); err != nil {
			return err
		}
	}
	for trial := range 4 * rounds {
		for _, s := range both {
			if err := s.measure(ctx, trial); err != nil {
				return err
			}
		}
	}
	for _, s := range both {
		fmt.Printf("\nA host with %d hibernated records, on SQLite (medians)\n", s.size)
		s.create.print("Create base, until the first command returns", "s")
		s.page.print("A page of 100", "ms")
		s.start.print("Start-up", "s")
	}
	return errors.Join(
		judgeAtMost("Create, many / few", many.create.median()/few.create.median(), 1.2),
		judgeAtMost("A page, many / few", many.page.median()/few.page.median(), 1.2),
		judgeAtMost("Start-up, many / few", many.start.median()/few.start.median(), 10))
}
