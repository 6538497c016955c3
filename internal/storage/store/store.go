// Package store keeps Cubby's records: a single host's in SQLite, and a fleet's in PostgreSQL.
// A Store has a field for each kind of record, so a call reads Sandboxes.Get or Volumes.List.
//
// Data is written and synced before the record that names it, and a record is removed before its data. After a crash
// there may be data with no record, which the next start removes, but never a record with no data.
//
// To add a column:
//
//  1. Add a migration, in SQLite's dialect, with one of the types TEXT, BIGINT, BOOLEAN or BLOB.
//  2. Add a tagged field to the table's row type, such as sandboxRow.
//  3. Bind that field to the record's field in the function beside the row type, such as bindSandbox.
//
// The round-trip test fills the new field by itself. Run it with UPDATE_GOLDEN=1, and check the line that it adds.
package store

import "errors"

var (
	// ErrNotFound means that the record does not exist.
	ErrNotFound = errors.New("no such record")
	// ErrConflict means that a conditional write changed nothing, because its condition does not hold.
	ErrConflict = errors.New("the record is not in the state that this change needs")
	// ErrLocked means that another host holds the lock.
	ErrLocked = errors.New("another host holds the lock")
)

// Store is the database. Its own methods concern the database as a whole. It is safe for concurrent use.
type Store struct {
	*database

	Sandboxes  SandboxStore
	Events     EventStore
	Egress     EgressStore
	Writes     WriteStore
	Snapshots  SnapshotStore
	Volumes    VolumeStore
	Templates  TemplateStore
	Recordings RecordingStore

	Profiles   ProfileStore
	Logins     LoginStore
	Jars       JarStore
	Webhooks   WebhookStore
	Deliveries DeliveryStore

	Tenants  TenantStore
	Keys     KeyStore
	Sessions SessionStore
	Secrets  SecretStore
	Settings SettingStore
	Calls    CallStore

	// These serve a host with a bucket.
	Archives ArchiveStore
	Uploads  UploadStore

	// These serve a fleet.
	Hosts   HostStore
	Owners  OwnerStore
	Locks   LockStore
	Notices NoticeStore
}

func newStore(db *database) *Store {
	return &Store{
		database:   db,
		Sandboxes:  SandboxStore{db},
		Events:     EventStore{db},
		Egress:     EgressStore{db},
		Writes:     WriteStore{db},
		Snapshots:  SnapshotStore{db},
		Volumes:    VolumeStore{db},
		Templates:  TemplateStore{db},
		Recordings: RecordingStore{db},
		Profiles:   ProfileStore{db},
		Logins:     LoginStore{db},
		Jars:       JarStore{db},
		Webhooks:   WebhookStore{db},
		Deliveries: DeliveryStore{db},
		Tenants:    TenantStore{db},
		Keys:       KeyStore{db},
		Sessions:   SessionStore{db},
		Secrets:    SecretStore{db},
		Settings:   SettingStore{db},
		Calls:      CallStore{db},
		Archives:   ArchiveStore{db},
		Uploads:    UploadStore{db},
		Hosts:      HostStore{db},
		Owners:     OwnerStore{db},
		Locks:      LockStore{db},
		Notices:    NoticeStore{db},
	}
}

// Close closes the database.
func (s *Store) Close() error {
	if !s.isPostgres {
		return s.db.Close()
	}
	s.pruner.close()
	return errors.Join(s.db.Close(), s.leaseDB.Close())
}
