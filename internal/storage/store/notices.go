package store

import (
	"context"
	"crypto/rand"
)

// Notice tells a host that a record has changed, and that the host must act on the change.
type Notice struct {
	Kind, Subject string
	// ids are those of the identical rows that were merged into this notice, with spaces between.
	ids string
}

type noticeRow struct {
	Kind    column `db:"kind"`
	Subject column `db:"subject"`
	IDs     column `db:"ids,computed"`
}

func bindNotice(_ columnKey, n *Notice) noticeRow {
	return noticeRow{
		Kind:    plain(&n.Kind),
		Subject: plain(&n.Subject),
		IDs:     plain(&n.ids),
	}
}

var noticeTable = newTable("notices", bindNotice, "string_agg(id, ' ') AS ids")

// NoticeStore keeps each host's queue of notices.
type NoticeStore struct{ *database }

// Add queues a notice for each of the given hosts.
func (s NoticeStore) Add(ctx context.Context, hosts []string, kind, subject string) error {
	return s.write(ctx, func(ctx context.Context, tx querier) error {
		for _, host := range hosts {
			const statement = "INSERT INTO notices (id, host, kind, subject) VALUES ($1, $2, $3, $4)"
			if err := tx.exec(ctx, statement, rand.Text(), host, kind, subject); err != nil {
				return err
			}
		}
		return nil
	})
}

// List returns this host's queue. Identical notices are merged, so that a burst cannot delay its lease renewals.
func (s NoticeStore) List(ctx context.Context) ([]Notice, error) {
	return noticeTable.list(ctx, s.reader(), "WHERE host = $1 GROUP BY kind, subject", s.host)
}

// Delete removes a notice that has been acted on. An identical notice that was queued after the read stays.
func (s NoticeStore) Delete(ctx context.Context, notice Notice) error {
	return s.execOne(ctx, "DELETE FROM notices WHERE id = ANY (string_to_array($1, ' '))", notice.ids)
}
