package store

import (
	"context"
	"time"

	"cubby/internal/core"
)

type writeRow struct {
	Number      column `db:"number"`
	Time        column `db:"time"`
	Method      column `db:"method"`
	URL         column `db:"url"`
	Allowed     column `db:"allowed"`
	Reason      column `db:"reason"`
	Status      column `db:"status"`
	Rule        column `db:"rule"`
	Remedy      column `db:"remedy"`
	DuringCheck column `db:"during_check"`
	Omitted     column `db:"omitted"`
}

func bindWrite(key columnKey, w *core.Write) writeRow {
	return writeRow{
		Number:      plain(&w.Number),
		Time:        asTime(&w.Time),
		Method:      key.text(writeMethod, &w.Method),
		URL:         key.text(writeURL, &w.URL),
		Allowed:     plain(&w.Allowed),
		Reason:      key.text(writeReason, &w.Reason),
		Status:      plain(&w.Status),
		Rule:        key.json(writeRule, &w.Rule),
		Remedy:      key.text(writeRemedy, &w.Remedy),
		DuringCheck: plain(&w.DuringCheck),
		Omitted:     plain(&w.Omitted),
	}
}

// sandboxWriteRow is a whole row of the table, but for the time at which its sandbox ended.
type sandboxWriteRow struct {
	writeRow
	SandboxID string `db:"sandbox_id"`
	Tenant    string `db:"tenant"`
}

var (
	writeTable  = newTable("writes", bindWrite)
	upsertWrite = insertStatement("writes", sandboxWriteRow{}) +
		" ON CONFLICT (sandbox_id, number) DO UPDATE SET " + assignments(columnNames(writeRow{}))
)

// WriteStore keeps each sandbox's record of writes, and how much of each rule's max it has used.
type WriteStore struct{ *database }

// List returns up to limit of a sandbox's writes, oldest first, from after the given number.
func (s WriteStore) List(ctx context.Context, tenant, id string, after int64, limit int) ([]core.Write, error) {
	const clauses = "WHERE sandbox_id = $1 AND tenant = $2 AND number > $3 ORDER BY number LIMIT $4"
	return writeTable.list(ctx, s.reader(), clauses, id, tenant, after, limit)
}

// WriteTotals sum up a sandbox's record of writes.
type WriteTotals struct {
	// Last is the number of its newest entry.
	Last    int64 `db:"last"`
	Allowed int   `db:"allowed"`
	Refused int   `db:"refused"`
	// Used has how many requests each rule has let through, by the rule's digest.
	Used map[string]int `db:"-"`
}

// Totals returns what a gateway needs to go on with a sandbox's record.
func (s WriteStore) Totals(ctx context.Context, id string) (WriteTotals, error) {
	totals, err := get[WriteTotals](ctx, s.reader(), `SELECT COALESCE(MAX(number), 0) AS last,
		COUNT(*) FILTER (WHERE allowed) AS allowed, COUNT(*) FILTER (WHERE NOT allowed) AS refused
		FROM writes WHERE sandbox_id = $1`, id)
	if err != nil {
		return totals, err
	}
	type count struct {
		Rule string `db:"rule"`
		Used int    `db:"used"`
	}
	counts, err := list[count](ctx, s.reader(), "SELECT rule, used FROM write_counts WHERE sandbox_id = $1", id)
	totals.Used = map[string]int{}
	for _, each := range counts {
		totals.Used[each.Rule] = each.Used
	}
	return totals, err
}

// Save adds or replaces entries of a sandbox's record, together with the counts that they have changed.
func (s WriteStore) Save(ctx context.Context, tenant, id string, writes []core.Write, used map[string]int) error {
	return s.write(ctx, func(ctx context.Context, tx querier) error {
		for _, entry := range writes {
			if err := tx.execNamed(ctx, upsertWrite, sandboxWriteRow{bindWrite(tx.key, &entry), id, tenant}); err != nil {
				return err
			}
		}
		for rule, count := range used {
			err := tx.exec(ctx, `INSERT INTO write_counts (sandbox_id, rule, used) VALUES ($1, $2, $3)
				ON CONFLICT (sandbox_id, rule) DO UPDATE SET used = $3`, id, rule, count)
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// Forget removes the records of sandboxes that ended before a time.
func (s WriteStore) Forget(ctx context.Context, before time.Time) error {
	return s.exec(ctx, "DELETE FROM writes WHERE ended_at < $1", millis(before))
}

// EditWrites changes a live sandbox's write rules. A sandbox that has ended gives ErrNotFound.
func (s SandboxStore) EditWrites(
	ctx context.Context, id string, edit func(core.SandboxWrites) (core.SandboxWrites, error), event core.Event,
) error {
	return s.write(ctx, func(ctx context.Context, tx querier) error {
		record, err := sandboxTable.get(ctx, tx, "WHERE id = $1 AND ended_at IS NULL", id)
		if err != nil {
			return err
		}
		writes, err := edit(record.Writes)
		if err != nil {
			return err
		}
		err = tx.exec(ctx, "UPDATE sandboxes SET writes = $1 WHERE id = $2", tx.key.sandboxWrites(&writes), id)
		if err != nil {
			return err
		}
		return addEvents(ctx, tx, id, event)
	})
}
