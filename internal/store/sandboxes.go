package store

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"cubby/internal/sandbox"
)

const sandboxColumns = `id, tenant, status, failure, template, generation_id, cpu, memory_mb, disk_mb, driver, isolation,
	agent_token, ttl, max_lifetime, persistent, reason, network, metadata, created_at, boot_time`

const selectSandboxes = "SELECT " + sandboxColumns + " FROM sandboxes "

func sandboxFields(s *sandbox.Sandbox) []any {
	return []any{
		&s.ID, &s.Tenant, &s.Status, &s.Failure, &s.Template, &s.GenerationID, &s.Size.CPU, &s.Size.MemoryMB, &s.Size.DiskMB, &s.Driver, &s.Isolation,
		&s.AgentToken, asDuration{&s.Lifecycle.TTL}, asDuration{&s.Lifecycle.MaxLifetime}, &s.Lifecycle.Persistent, &s.Lifecycle.Reason,
		asJSON{&s.Network}, asJSON{&s.Metadata}, asTime{&s.CreatedAt}, asDuration{&s.BootTime},
	}
}

// AddSandbox records a new sandbox.
func (s *Store) AddSandbox(ctx context.Context, record sandbox.Sandbox) error {
	return s.exec(ctx, insert("sandboxes", sandboxColumns), sandboxFields(&record)...)
}

// Sandbox returns one of a tenant's sandboxes, in any status.
func (s *Store) Sandbox(ctx context.Context, tenant, id string) (sandbox.Sandbox, error) {
	return one(ctx, s, sandboxFields, selectSandboxes+"WHERE id = $1 AND tenant = $2", id, tenant)
}

// Sandboxes returns a tenant's sandboxes but for deleted ones, oldest first.
func (s *Store) Sandboxes(ctx context.Context, tenant string) ([]sandbox.Sandbox, error) {
	return all(ctx, s, sandboxFields, selectSandboxes+"WHERE tenant = $1 AND status IN ($2, $3, $4, $5) ORDER BY created_at, id",
		tenant, sandbox.Creating, sandbox.Running, sandbox.Stopping, sandbox.Failed)
}

// UnendedSandboxes returns every sandbox that may still have a machine.
func (s *Store) UnendedSandboxes(ctx context.Context) ([]sandbox.Sandbox, error) {
	return all(ctx, s, sandboxFields, selectSandboxes+"WHERE ended_at IS NULL")
}

// Transition moves a sandbox to record's status, saves its failure and boot time,
// and adds the events, all or nothing. An illegal change is a conflict.
func (s *Store) Transition(ctx context.Context, record sandbox.Sandbox, events ...sandbox.Event) error {
	return s.write(ctx, func(ctx context.Context, tx *sql.Tx) error {
		var current sandbox.Status
		err := tx.QueryRowContext(ctx, "SELECT status FROM sandboxes WHERE id = $1", record.ID).Scan(&current)
		if errors.Is(err, sql.ErrNoRows) {
			return ErrNotFound
		}
		if err != nil {
			return err
		}
		if !current.CanBecome(record.Status) {
			return sandbox.Errorf(sandbox.CodeConflict, "sandbox %s is %s, and cannot become %s", record.ID, current, record.Status)
		}
		ended := sql.NullInt64{Int64: time.Now().UnixMilli(), Valid: record.Status == sandbox.Deleted || record.Status == sandbox.Failed}
		if _, err := tx.ExecContext(ctx, "UPDATE sandboxes SET status = $1, failure = $2, boot_time = $3, ended_at = $4 WHERE id = $5",
			record.Status, record.Failure, asDuration{&record.BootTime}, ended, record.ID); err != nil {
			return err
		}
		return addEvents(ctx, tx, record.ID, events)
	})
}

// SetLifecycle saves when a sandbox ends.
func (s *Store) SetLifecycle(ctx context.Context, id string, l sandbox.Lifecycle) error {
	return s.exec(ctx, "UPDATE sandboxes SET ttl = $1, max_lifetime = $2, persistent = $3, reason = $4 WHERE id = $5",
		asDuration{&l.TTL}, asDuration{&l.MaxLifetime}, l.Persistent, l.Reason, id)
}

// AddEvent records a step that changes no status.
func (s *Store) AddEvent(ctx context.Context, id string, event sandbox.Event) error {
	return s.write(ctx, func(ctx context.Context, tx *sql.Tx) error {
		return addEvents(ctx, tx, id, []sandbox.Event{event})
	})
}

func addEvents(ctx context.Context, tx *sql.Tx, id string, events []sandbox.Event) error {
	for _, event := range events {
		if _, err := tx.ExecContext(ctx, `INSERT INTO events (sandbox_id, number, time, type, reason)
			SELECT $1, COUNT(*), $2, $3, $4 FROM events WHERE sandbox_id = $1`, id, asTime{&event.Time}, event.Type, event.Reason); err != nil {
			return err
		}
	}
	return nil
}

// Events returns a sandbox's events in order.
func (s *Store) Events(ctx context.Context, id string) ([]sandbox.Event, error) {
	return all(ctx, s, func(e *sandbox.Event) []any { return []any{asTime{&e.Time}, &e.Type, &e.Reason} },
		"SELECT time, type, reason FROM events WHERE sandbox_id = $1 ORDER BY number", id)
}

// ForgetSandboxes removes the records and events of sandboxes that ended before a time.
func (s *Store) ForgetSandboxes(ctx context.Context, before time.Time) error {
	err := s.exec(ctx, "DELETE FROM sandboxes WHERE ended_at < $1", asTime{&before})
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}
