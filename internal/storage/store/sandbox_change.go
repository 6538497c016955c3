package store

import (
	"context"
	"errors"
	"time"

	"cubby/internal/core"
)

// Change is an atomic step in a sandbox's life.
type Change struct {
	// From is the status that the stored sandbox must have.
	From core.Status
	// Sandbox is the new record. Its status must be From, or one that may follow From.
	// Only the fields that the supervisor owns are written.
	Sandbox core.Sandbox
	// Taken, if set, is a snapshot of the sandbox to add.
	Taken *core.Snapshot
	// Superseded are the ids of save points that the sandbox will not go back to.
	Superseded []string
	Events     []core.Event
	// Starting has a fleet check the tenant's quota and the profile's host.
	Starting bool
}

// Apply makes a change to one of this host's sandboxes. An illegal or stale change is refused with CodeConflict.
func (s SandboxStore) Apply(ctx context.Context, change Change) error {
	record := change.Sandbox
	if change.From != record.Status && !change.From.CanBecome(record.Status) {
		return core.Errorf(core.CodeConflict,
			"sandbox %s is %s, and cannot become %s", record.ID, change.From, record.Status)
	}
	return s.write(ctx, func(ctx context.Context, tx querier) error { return applyChange(ctx, tx, s.host, change) })
}

func applyChange(ctx context.Context, tx querier, host string, change Change) error {
	record := change.Sandbox
	if err := saveSandboxState(ctx, tx, host, change.From, record); err != nil {
		return err
	}
	if change.Starting {
		if err := checkFleetRules(ctx, tx, host, record); err != nil {
			return err
		}
	}
	if change.Taken != nil {
		if err := addSnapshot(ctx, tx, host, *change.Taken); err != nil {
			return err
		}
	}
	hasEnded := record.Status == core.Deleted || record.Status == core.Failed
	if len(record.Volumes) > 0 && (hasEnded || change.Taken != nil || record.Status == core.Hibernated) {
		// The volumes that the sandbox can write are to be uploaded as they are now.
		err := tx.exec(ctx, `UPDATE volumes SET changes = changes + 1 WHERE host = $1
			AND id IN (SELECT volume_id FROM attachments WHERE sandbox_id = $2 AND NOT read_only)`, host, record.ID)
		if err != nil {
			return err
		}
	}
	if hasEnded {
		if err := endSandbox(ctx, tx, record); err != nil {
			return err
		}
	}
	for _, id := range change.Superseded {
		if err := tx.exec(ctx, supersedeWhere+"id = $1", id); err != nil {
			return err
		}
	}
	return addEvents(ctx, tx, record.ID, change.Events...)
}

var updateSandboxState = "UPDATE sandboxes SET " + assignments(columnNames(sandboxStateRow{})) +
	" WHERE id = :id AND status = :from_status"

// saveSandboxState writes the supervisor's columns, if the sandbox has the status from and belongs to host.
func saveSandboxState(ctx context.Context, tx querier, host string, from core.Status, record core.Sandbox) error {
	statement := updateSandboxState
	// Any host may delete a sandbox that has failed.
	if from != core.Failed {
		statement += " AND host = :host"
	}
	err := tx.execNamed(ctx, statement, struct {
		sandboxStateRow
		ID   string      `db:"id"`
		From core.Status `db:"from_status"`
		Host string      `db:"host"`
	}{sandboxStateRow: bindSandboxState(tx.key, &record), ID: record.ID, From: from, Host: host})
	if errors.Is(err, ErrNotFound) {
		return core.Errorf(core.CodeConflict, "sandbox %s is no longer %s", record.ID, from)
	}
	return err
}

// endSandbox erases an ended sandbox's credentials, and detaches its volumes.
// A failed sandbox keeps its save points, which may be all that is left of it.
func endSandbox(ctx context.Context, tx querier, record core.Sandbox) error {
	err := tx.execAll(ctx, []string{
		"UPDATE sandboxes SET ended_at = $1, sealed_env = NULL, proxy = '{}' WHERE id = $2",
		"UPDATE volumes SET last_used_at = $1 WHERE id IN (SELECT volume_id FROM attachments WHERE sandbox_id = $2)",
	}, millis(time.Now()), record.ID)
	if err != nil {
		return err
	}
	if err := tx.exec(ctx, "DELETE FROM attachments WHERE sandbox_id = $1", record.ID); err != nil {
		return err
	}
	if record.Status == core.Failed {
		return nil
	}
	return tx.exec(ctx, supersedeWhere+"sandbox_id = $1", record.ID)
}
