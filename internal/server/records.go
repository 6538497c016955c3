package server

import (
	"context"
	"fmt"
	"os"

	"cubby/internal/storage/store"
)

// openRecords opens the database and the key, and then the bucket and the fleet if they are set. Call closeRecords
// afterwards, even after an error.
func (s *server) openRecords(ctx context.Context) error {
	mark, err := s.settings.readFleetMark()
	if err != nil {
		return err
	}
	s.name, err = s.settings.hostName(mark)
	if err != nil {
		return err
	}
	inFleet := s.settings.Database != ""
	if inFleet {
		err = s.openFleetRecords(ctx, mark)
	} else {
		err = s.openOwnRecords(ctx, mark)
	}
	if err != nil {
		return err
	}
	if err := s.guardBoundary(ctx, mark); err != nil {
		return err
	}
	if err := s.openBucket(ctx); err != nil {
		return err
	}
	if inFleet {
		if err := s.join(ctx, mark); err != nil {
			return err
		}
	}
	// A failure does not stop the start: the clear text can still be read, and the cause may be a full disk.
	if err := s.records.SealClearText(ctx); err != nil {
		s.logger.Error("could not encrypt all the old logs and events in the database; the next start goes on with it",
			"error", err)
	}
	return nil
}

// openFleetRecords opens a fleet's PostgreSQL database.
func (s *server) openFleetRecords(ctx context.Context, mark fleetMark) (err error) {
	if _, err := os.Stat(s.settings.databasePath()); err == nil {
		return fmt.Errorf("%s has a single host's records; "+
			"move them into the fleet with cubby host migrate, or give an empty --data-dir", s.settings.DataDir)
	}
	s.records, s.key, err = s.settings.openDatabase(ctx, mark)
	return err
}

// openOwnRecords opens a single host's SQLite database.
func (s *server) openOwnRecords(ctx context.Context, mark fleetMark) (err error) {
	if mark.Host != "" {
		return fmt.Errorf("%s is that of host %s of a fleet; start it with that fleet's --database",
			s.settings.DataDir, mark.Host)
	}
	if s.objects != nil {
		if err := s.restoreRecords(ctx); err != nil {
			return err
		}
	}
	s.records, err = store.Open(ctx, s.settings.databasePath())
	if err != nil {
		return err
	}
	s.key, err = s.loadKey(ctx)
	if err != nil {
		return err
	}
	s.records.UseKey(s.key)
	return nil
}

// closeRecords closes whatever openRecords has opened.
func (s *server) closeRecords() error {
	if s.fleet != nil {
		s.fleet.Close()
	}
	if s.link != nil {
		_ = s.link.Close() // serving has usually closed the listener already
	}
	if s.records == nil {
		return nil
	}
	return s.records.Close()
}
