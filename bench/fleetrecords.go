package main

import (
	"context"
	"crypto/md5"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"time"

	"cubby/e2e/fixture"
	"cubby/internal/core"
	"cubby/internal/fleet"
	"cubby/internal/storage/store"
	"cubby/internal/sys/seal"
)

// copyFleetRecords are the statements that make $1 copies of the one sandbox, each hibernated in a durable
// save point. They also add 99 hosts that exist only as rows.
var copyFleetRecords = []string{
	`INSERT INTO sandboxes SELECT r.* FROM sandboxes s, generate_series(1, $1) n,
		jsonb_populate_record(s, jsonb_build_object('id', 'sb-' || md5(n::text), 'created_at', n, 'host', '')) r`,
	`INSERT INTO snapshots SELECT r.* FROM snapshots s, generate_series(1, $1) n,
		jsonb_populate_record(s, jsonb_build_object(
			'number', n + 1, 'id', 'snap-' || md5(n::text), 'sandbox_id', 'sb-' || md5(n::text), 'durable', true)) r`,
	`INSERT INTO hosts SELECT 'host-' || n, '', '', '', 9e15, FALSE, FALSE,
		jsonb_build_object('ready', true, 'memory_left_mb', $1 + n * 1000) FROM generate_series(1, 99) n`,
}

// simulation is one host's view of a fleet that has only records.
type simulation struct {
	*fleet.Member
	records     *store.Store
	size        int
	place, page samples
	bytes       int64
}

func newSimulation(ctx context.Context, postgres *fixture.Postgres, size int) (*simulation, error) {
	address, err := postgres.NewDatabase()
	if err != nil {
		return nil, err
	}
	key, err := seal.Parse([]byte(strings.Repeat("k", 32)))
	if err != nil {
		return nil, err
	}
	records, err := store.OpenPostgres(ctx, address)
	if err != nil {
		return nil, fmt.Errorf("open the database: %w", err)
	}
	records.UseKey(key)
	config := fleet.Config{Name: "real", Lease: time.Hour, Store: records, Key: key, Logger: slog.Default()}
	member, err := fleet.Join(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("join the fleet: %w", err)
	}
	if err := addHibernatedSandbox(ctx, records); err != nil {
		return nil, fmt.Errorf("add the first sandbox: %w", err)
	}
	s := &simulation{Member: member, records: records, size: size}
	if err := s.copyRecords(ctx, address); err != nil {
		return nil, fmt.Errorf("copy the first sandbox: %w", err)
	}
	return s, nil
}

func addHibernatedSandbox(ctx context.Context, records *store.Store) error {
	if err := records.Tenants.Put(ctx, core.Tenant{Name: "a"}); err != nil {
		return err
	}
	record := core.Sandbox{ID: "sb", Tenant: "a", Status: core.Hibernated, CleanSinceSnapshot: true}
	if err := records.Sandboxes.Add(ctx, record); err != nil {
		return err
	}
	savePoint := &core.Snapshot{ID: "snap", Tenant: "a", SandboxID: "sb", Kind: core.SavePoint}
	return records.Sandboxes.Apply(ctx, store.Change{From: core.Hibernated, Sandbox: record, Taken: savePoint})
}

// copyRecords fills the database, and notes its size afterwards.
func (s *simulation) copyRecords(ctx context.Context, address string) error {
	db, err := sql.Open("pgx", address)
	if err != nil {
		return err
	}
	defer db.Close()
	for _, statement := range copyFleetRecords {
		if _, err := db.ExecContext(ctx, statement, s.size); err != nil {
			return err
		}
	}
	for _, statement := range []string{"VACUUM ANALYZE", "CHECKPOINT"} {
		if _, err := db.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return db.QueryRowContext(ctx, "SELECT pg_database_size(current_database())").Scan(&s.bytes)
}

// measure times what a host does for a wake, with the hosts read anew, and for a page of a listing.
func (s *simulation) measure(ctx context.Context, number int) error {
	id := fmt.Sprintf("sb-%x", md5.Sum(fmt.Append(nil, number)))
	start := time.Now()
	record, err := s.records.Sandboxes.Locate(ctx, id)
	if err != nil {
		return fmt.Errorf("locate a sandbox: %w", err)
	}
	if err := s.Refresh(ctx); err != nil {
		return fmt.Errorf("read the hosts: %w", err)
	}
	host, err := s.Place(ctx, fleet.Need{Platform: record.Platform})
	if err != nil {
		return fmt.Errorf("place a sandbox: %w", err)
	}
	if err := s.records.Owners.AssignSandbox(ctx, id, host); err != nil {
		return fmt.Errorf("assign a sandbox: %w", err)
	}
	s.place.addMillisecondsSince(start)

	start = time.Now()
	if _, err := s.records.Sandboxes.ListAfter(ctx, record, "", 100); err != nil {
		return fmt.Errorf("list a page: %w", err)
	}
	s.page.addMillisecondsSince(start)
	return nil
}

// benchFleetRecords checks that placing and listing do not slow down as a fleet's database grows.
func benchFleetRecords(ctx context.Context, postgres *fixture.Postgres, trials int) error {
	few, err := newSimulation(ctx, postgres, 1000)
	if err != nil {
		return err
	}
	defer few.Close()
	many, err := newSimulation(ctx, postgres, 1_000_000)
	if err != nil {
		return err
	}
	defer many.Close()
	// Each sandbox is used once, and has a whole page of sandboxes after it.
	for _, number := range rand.Perm(few.size - 100)[:min(trials, few.size-100)] {
		if err := few.measure(ctx, number+1); err != nil {
			return err
		}
		if err := many.measure(ctx, number*1000+1); err != nil {
			return err
		}
	}
	fmt.Printf("\n100 hosts on PostgreSQL, with 1,000 hibernated records and with 1,000,000 (%d MiB)\n", many.bytes>>20)
	few.place.print("Placing one, among few", "ms")
	many.place.print("Among many", "ms")
	few.page.print("A page of 100, among few", "ms")
	many.page.print("Among many", "ms")
	return errors.Join(
		judgeAtMost("Placing, many / few", many.place.median()/few.place.median(), 2),
		judgeAtMost("A page, many / few", many.page.median()/few.page.median(), 2))
}
