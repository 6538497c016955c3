package server

import (
	"context"
	"errors"
	"fmt"
	"os"

	"cubby/internal/storage/store"
)

// openRecords opens the database, the key and the bucket, and joins the fleet, as far as there are those. CloseRecords must follow, even after an error.
func (s *server) openRecords(ctx context.Context) error {
	mark, err := s.settings.readFleetMark()
	if err == nil {
		s.name, err = s.settings.hostName(mark)
	}
	_, noOwn := os.Stat(s.settings.databasePath())
	switch inFleet := s.settings.Database != ""; {
	case err != nil:
	case inFleet && noOwn == nil:
		err = fmt.Errorf("%s has a single host's records; move them into the fleet with cubby host migrate, or give an empty --data-dir", s.settings.DataDir)
	case inFleet:
		s.records, s.key, err = s.settings.openDatabase(ctx, mark)
	case mark.Host != "":
		err = fmt.Errorf("%s is that of host %s of a fleet; start it with that fleet's --database", s.settings.DataDir, mark.Host)
	default:
		err = s.openOwnRecords(ctx)
	}
	if err == nil {
		err = s.guardBoundary(ctx, mark)
	}
	if err == nil {
		err = s.openBucket(ctx)
	}
	if err == nil && s.settings.Database != "" {
		err = s.join(ctx, mark)
	}
	if err == nil {
		s.sealClearText(ctx)
	}
	return err
}

// sealClearText does not fail the start: the text can still be read, and a full disk may be what stops the rewrite.
func (s *server) sealClearText(ctx context.Context) {
	if err := s.records.SealClearText(ctx); err != nil {
		s.logger.Error("could not encrypt all the old logs and events in the database; the next start goes on with it", "error", err)
	}
}

func (s *server) openOwnRecords(ctx context.Context) (err error) {
	if s.objects != nil {
		err = s.restoreRecords(ctx)
	}
	if err == nil {
		s.records, err = store.Open(ctx, s.settings.databasePath())
	}
	if err == nil {
		s.key, err = s.loadKey(ctx)
	}
	if err == nil {
		s.records.UseKey(s.key)
	}
	return err
}

func (s *server) closeRecords() (err error) {
	if s.fleet != nil {
		s.fleet.Close()
	}
	if s.link != nil {
		_ = s.link.Close() // it has been, if it was served
	}
	if s.records != nil {
		err = errors.Join(err, s.records.Close())
	}
	return err
}
