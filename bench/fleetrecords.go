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

// multiply makes $1 sandboxes of one, each asleep in a durable save point, and 99 more hosts, which only their rows stand for.
var multiply = []string{
	`INSERT INTO sandboxes SELECT r.* FROM sandboxes s, generate_series(1, $1) n,
		jsonb_populate_record(s, jsonb_build_object('id', 'sb-' || md5(n::text), 'created_at', n, 'host', '')) r`,
	`INSERT INTO snapshots SELECT r.* FROM snapshots s, generate_series(1, $1) n,
		jsonb_populate_record(s, jsonb_build_object('number', n + 1, 'id', 'snap-' || md5(n::text), 'sandbox_id', 'sb-' || md5(n::text), 'durable', true)) r`,
	`INSERT INTO hosts SELECT 'host-' || n, '', '', '', 9e15, FALSE, FALSE, jsonb_build_object('ready', true, 'memory_left_mb', $1 + n * 1000) FROM generate_series(1, 99) n`,
}

// simulation is one host's view of a fleet that has only records.
type simulation struct {
	*fleet.Member
	size        int
	place, page samples
	bytes       int64
}

func newSimulation(ctx context.Context, postgres *fixture.Postgres, size int) (*simulation, error) {
	address, err := postgres.NewDatabase()
	key, keyErr := seal.Parse([]byte(strings.Repeat("k", 32)))
	if err := errors.Join(err, keyErr); err != nil {
		return nil, err
	}
	records, err := store.OpenPostgres(ctx, address)
	if err != nil {
		return nil, err
	}
	records.UseKey(key)
	s, record := &simulation{size: size}, core.Sandbox{ID: "sb", Tenant: "a", Status: core.Hibernated, Saved: true}
	if s.Member, err = fleet.Join(ctx, fleet.Config{Name: "real", Lease: time.Hour, Store: records, Key: key, Logger: slog.Default()}); err != nil {
		return nil, err
	}
	db, err := sql.Open("pgx", address)
	if err != nil {
		return nil, err
	}
	defer db.Close()
	err = errors.Join(records.PutTenant(ctx, core.Tenant{Name: "a"}), records.AddSandbox(ctx, record),
		records.Apply(ctx, store.Change{From: core.Hibernated, Sandbox: record, Taken: &core.Snapshot{ID: "snap", Tenant: "a", SandboxID: "sb", Kind: core.SavePoint}}))
	for i := 0; i < len(multiply) && err == nil; i++ {
		_, err = db.ExecContext(ctx, multiply[i], size)
	}
	for _, statement := range []string{"VACUUM ANALYZE", "CHECKPOINT"} {
		_, failure := db.ExecContext(ctx, statement)
		err = errors.Join(err, failure)
	}
	return s, errors.Join(err, db.QueryRowContext(ctx, "SELECT pg_database_size(current_database())").Scan(&s.bytes))
}

// measure does what a host does for a wake, with the hosts read anew, and for a page of a listing.
func (s *simulation) measure(ctx context.Context, number int) error {
	id, start := fmt.Sprintf("sb-%x", md5.Sum(fmt.Append(nil, number))), time.Now()
	record, err := s.Store.Locate(ctx, id)
	if err := errors.Join(err, s.Look(ctx)); err != nil {
		return err
	}
	host, err := s.Place(ctx, fleet.Need{Platform: record.Platform})
	if err == nil {
		err = s.Store.AssignSandbox(ctx, id, host)
	}
	s.place = append(s.place, time.Since(start).Seconds()*1000)
	start = time.Now()
	_, pageErr := s.Store.SandboxesAfter(ctx, record, 100)
	s.page = append(s.page, time.Since(start).Seconds()*1000)
	return errors.Join(err, pageErr)
}

func benchManyRecords(ctx context.Context, postgres *fixture.Postgres, trials int) error {
	var both [2]*simulation
	for i, size := range []int{1000, 1_000_000} {
		s, err := newSimulation(ctx, postgres, size)
		if err != nil {
			return err
		}
		defer s.Close()
		both[i] = s
	}
	few, many := both[0], both[1]
	// Each once, and with a whole page after it.
	for _, number := range rand.Perm(few.size - 100)[:min(trials, few.size-100)] {
		if err := errors.Join(few.measure(ctx, number+1), many.measure(ctx, number*1000+1)); err != nil {
			return err
		}
	}
	fmt.Printf("\n100 hosts on PostgreSQL, with 1,000 hibernated records and with 1,000,000 (%d MiB)\n", many.bytes>>20)
	few.place.print("Placing one, among few", "ms")
	many.place.print("Among many", "ms")
	few.page.print("A page of 100, among few", "ms")
	many.page.print("Among many", "ms")
	return errors.Join(judgeAtMost("Placing, many / few", many.place.median()/few.place.median(), 2), judgeAtMost("A page, many / few", many.page.median()/few.page.median(), 2))
}
