package store

import (
	"context"
	"fmt"
	"time"

	"github.com/pressly/goose/v3"
)

const (
	// firstFleetSchema is the migration that made the table of hosts.
	firstFleetSchema = 8
	leasePoll        = 250 * time.Millisecond
)

type hostLease struct {
	name  string
	until int64
}

func hostLeaseFields(l *hostLease) []any { return []any{&l.name, &l.until} }

// awaitOlderHosts returns when no host can still be running on an older schema. Such a host would misread
// the migrated records: it would take a fenced profile for an open one, and could not open an encrypted column.
//
// A host that has stopped leaves a lease, which is waited out. One that renews its lease is running.
func (s *Store) awaitOlderHosts(ctx context.Context, provider *goose.Provider) error {
	firstSeen := map[string]int64{}
	for {
		// The leases come first: if the schema is still old afterwards, no upgraded host can have renewed one.
		const query = "SELECT name, lease_until FROM hosts WHERE NOT lost AND lease_until > " + databaseNow
		leases, leasesErr := all(ctx, s.db, hostLeaseFields, query)
		current, newest, err := provider.GetVersions(ctx)
		if err != nil || current < firstFleetSchema || current >= newest {
			return err
		}
		if leasesErr != nil || len(leases) == 0 {
			return leasesErr
		}
		for _, lease := range leases {
			if until, isKnown := firstSeen[lease.name]; isKnown && lease.until > until {
				return fmt.Errorf("host %s runs an older Cubby, which could not read the records after this upgrade; "+
					"stop every host of the fleet, and then start the upgraded ones", lease.name)
			}
			firstSeen[lease.name] = lease.until
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(leasePoll):
		}
	}
}
