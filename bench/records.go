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

// copyRecords makes many of a server's one hibernated sandbox, with its save point and its events.
const copyRecords = `
	CREATE TEMP TABLE numbers AS WITH RECURSIVE up(n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM up WHERE n < %d) SELECT n FROM up;
	CREATE TEMP TABLE a AS SELECT s.*, n FROM sandboxes s, numbers;
	CREATE TEMP TABLE b AS SELECT s.*, n FROM snapshots s, numbers;
	CREATE TEMP TABLE c AS SELECT e.*, n FROM events e, numbers;
	UPDATE a SET id = 'sb-' || n, head_id = 'snap-' || n, created_at = created_at + n;
	UPDATE b SET id = 'snap-' || n, sandbox_id = 'sb-' || n, number = NULL;
	UPDATE c SET sandbox_id = 'sb-' || n;
	ALTER TABLE a DROP COLUMN n; ALTER TABLE b DROP COLUMN n; ALTER TABLE c DROP COLUMN n;
	INSERT INTO sandboxes SELECT * FROM a; INSERT INTO snapshots SELECT * FROM b; INSERT INTO events SELECT * FROM c`

// crowded is a server with many hibernated records. Their folders are there, and empty.
type crowded struct {
	*fixture.Server
	size                int
	start, create, page samples
}

func (s *crowded) fill(ctx context.Context) error {
	if err := errors.Join(os.MkdirAll(s.Home, 0o700), s.Start()); err != nil {
		return err
	}
	made, err := s.Client.CreateSandbox(ctx, client.CreateRequest{Template: "base"})
	if err == nil {
		_, err = s.Client.Hibernate(ctx, made.ID, client.HibernateRequest{})
	}
	s.Stop(syscall.SIGTERM)
	db, openErr := sql.Open("sqlite", filepath.Join(s.DataDir(), "cubby.db"))
	if err := errors.Join(err, openErr); err != nil {
		return err
	}
	_, err = db.ExecContext(ctx, fmt.Sprintf(copyRecords, s.size))
	for n := 2; n <= s.size && err == nil; n++ {
		err = os.Mkdir(filepath.Join(s.DataDir(), "snapshots", fmt.Sprint("snap-", n)), 0o700)
	}
	return errors.Join(err, db.Close())
}

func (s *crowded) restart() error {
	s.Stop(syscall.SIGTERM)
	defer s.start.addSince(time.Now())
	return s.Start()
}

func (s *crowded) measure(ctx context.Context, turn int) error {
	for i := range 10 {
		start := time.Now()
		page, err := s.Client.ListSandboxesAfter(ctx, fmt.Sprint("sb-", 2+(turn*10+i)*7919%(s.size-200)), 100)
		if s.page = append(s.page, time.Since(start).Seconds()*1000); err != nil || len(page) != 100 {
			return errors.Join(err, errors.New("a page is not whole"))
		}
	}
	start := time.Now()
	return inSandbox(ctx, s.Client, "base", func(id string) error {
		_, err := execute(ctx, s.Client, id, client.ExecRequest{Cmd: firstCommand})
		s.create.addSince(start)
		return err
	})
}

// benchRecords has two servers of its own, which take turns.
func benchRecords(ctx context.Context, like *rig, rounds int) (err error) {
	few, many := &crowded{size: 2000}, &crowded{size: 20_000}
	for _, s := range []*crowded{few, many} {
		s.Server = &fixture.Server{
			Programs: like.Programs, Home: filepath.Join(like.Home, fmt.Sprint("records-", s.size)), DNS: nowhere.String(), Flags: []string{"--driver", like.host.Driver, "--prepare", "none"},
		}
		defer func() { err = errors.Join(err, s.Close(), os.RemoveAll(s.Home)) }()
		if err := s.fill(ctx); err != nil {
			return err
		}
	}
	for turn := 0; turn < 4*rounds && err == nil; turn++ {
		if turn%4 == 0 {
			err = errors.Join(few.restart(), many.restart())
		}
		err = errors.Join(err, few.measure(ctx, turn), many.measure(ctx, turn))
	}
	if err != nil {
		return err
	}
	for _, s := range []*crowded{few, many} {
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
