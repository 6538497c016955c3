package store

import (
	"context"
	"fmt"
	"time"

	"github.com/pressly/goose/v3"

	"cubby/internal/sys/syncx"
)

const (
	// firstFleetSchema is the migration that made the table of hosts.
	firstFleetSchema = 8
	leasePoll        = 250 * time.Millisecond
)

type hostLease struct {
	Name  string `db:"name"`
	Until int64  `db:"lease_until"`
}

// awaitOlderHosts returns when no host can still be running on an older schema. Such a host would misread
// the migrated records: it would take a fenced profile for an open one, and could not open an encrypted column.
//
// A host that has stopped leaves a lease, which is waited out. A host that renews its lease is running: an error.
func (s *database) awaitOlderHosts(ctx context.Context, provider *goose.Provider) error {
	lastSeen := map[string]int64{}
	for {
		// The leases are read first: if the schema is still old afterwards, no upgraded host can have renewed one.
		// A schema from before fleets has no table of hosts, so leasesErr counts only once the version is known.
		const query = "SELECT name, lease_until FROM hosts WHERE NOT lost AND lease_until > " + databaseNow
		leases, leasesErr := list[hostLease](ctx, s.reader(), query)
		current, newest, err := provider.GetVersions(ctx)
		if err != nil {
			return fmt.Errorf("read the schema's version: %w", err)
		}
		if current < firstFleetSchema || current >= newest {
			return nil
		}
		if leasesErr != nil {
			return leasesErr
		}
		if len(leases) == 0 {
			return nil
		}
		for _, lease := range leases {
			if until, isKnown := lastSeen[lease.Name]; isKnown && lease.Until > until {
				return fmt.Errorf("host %s runs an older Cubby, which could not read the records after this upgrade; "+
					"stop every host of the fleet, and then start the upgraded ones", lease.Name)
			}
			lastSeen[lease.Name] = lease.Until
		}
		if err := syncx.Sleep(ctx, leasePoll); err != nil {
			return err
		}
	}
}
