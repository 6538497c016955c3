// Package volumes manages the disks that outlive sandboxes.
//
// Files has what a sandbox needs of its volumes' folders. Manager has what users ask of a volume. A volume has at most
// one writer, and the Manager reaches that sandbox through the Writers interface.
package volumes

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"cubby/internal/core"
	"cubby/internal/host/capacity"
	"cubby/internal/host/retention"
	"cubby/internal/storage/store"
	"cubby/internal/sys/disk"
	"cubby/internal/sys/syncx"
)

// Writers reaches the sandbox that writes to a volume. Each method reports false, and does nothing, if no sandbox
// can be writing to the volume on this host. The caller may then work on the volume's file itself.
type Writers interface {
	// Quiesce has the writer flush the volume, and calls work while the writer is halted.
	Quiesce(ctx context.Context, entry Entry, work func() error) (hadWriter bool, err error)
	// GrowVolume grows the volume under its writer.
	GrowVolume(ctx context.Context, entry Entry, sizeMB int) (hadWriter bool, err error)
}

// Fetcher brings volumes to this host.
type Fetcher interface {
	// FetchVolume returns when a volume is assigned to this host, and its folder is here.
	FetchVolume(ctx context.Context, id string) error
	// ClaimVolume assigns a volume to this host, and does not fetch its data.
	ClaimVolume(ctx context.Context, record core.Volume) error
}

// Config is what a Manager works with.
type Config struct {
	Store     *store.Store
	Files     *Files
	Writers   Writers
	Fetcher   Fetcher
	Ledger    *capacity.Ledger
	Retention retention.Rules
	// UploadWanted is notified after a volume's data has changed.
	UploadWanted syncx.Signal
}

// Manager creates, changes, copies and deletes volumes. It is safe for concurrent use.
type Manager struct{ config Config }

// NewManager returns the manager of the volumes in config's store and folder.
func NewManager(config Config) *Manager { return &Manager{config} }

// Entry is a volume with its use of the disk, and the sandboxes that attach it.
type Entry struct {
	core.Volume
	SizeBytes int64
	Holders   []store.Holder
}

// Writer returns the id of the sandbox that attaches the volume for writing, or "".
func (e Entry) Writer() string {
	if len(e.Holders) == 0 || e.Holders[0].ReadOnly {
		return ""
	}
	return e.Holders[0].SandboxID
}

func (e Entry) requireDetached() error {
	if len(e.Holders) > 0 {
		return core.Errorf(core.CodeConflict,
			"volume %s is attached to sandbox %s; delete that first", e.Name, e.Holders[0].SandboxID)
	}
	return nil
}

func (m *Manager) find(ctx context.Context, tenant, name string) (core.Volume, error) {
	record, err := m.config.Store.Volumes.Get(ctx, tenant, name)
	if errors.Is(err, store.ErrNotFound) {
		return record, core.Errorf(core.CodeVolumeNotFound,
			"there is no volume %.80q; see yours with: cubby volume list", name)
	}
	return record, err
}

func (m *Manager) describe(ctx context.Context, record core.Volume) (Entry, error) {
	holders, err := m.config.Store.Volumes.Holders(ctx, record.ID)
	if err != nil {
		return Entry{}, fmt.Errorf("read who attaches volume %s: %w", record.Name, err)
	}
	entry := Entry{Volume: record, Holders: holders}
	if len(holders) > 0 {
		entry.LastUsedAt = core.Now()
	}
	folder := m.config.Files.Folder(record.ID)
	entry.SizeBytes, _ = disk.Used(folder.Dir) // the volume may just have been deleted
	// An interrupted growth leaves the file larger than the record says, and the file must never be cut back.
	if info, err := os.Stat(folder.Path()); err == nil {
		entry.SizeMB = max(entry.SizeMB, int(info.Size()>>20))
	}
	return entry, nil
}

// Get describes one of a tenant's volumes.
func (m *Manager) Get(ctx context.Context, tenant, name string) (Entry, error) {
	record, err := m.find(ctx, tenant, name)
	if err != nil {
		return Entry{}, err
	}
	return m.describe(ctx, record)
}

// List describes a tenant's volumes, in the order of their names.
func (m *Manager) List(ctx context.Context, tenant string) ([]Entry, error) {
	records, err := m.config.Store.Volumes.List(ctx, tenant)
	if err != nil {
		return nil, err
	}
	entries := make([]Entry, len(records))
	for i, record := range records {
		entries[i], err = m.describe(ctx, record)
		if err != nil {
			return nil, err
		}
	}
	return entries, nil
}

// Resolve adds the volumes' ids to attachments that have only names, and checks their mount paths.
func (m *Manager) Resolve(ctx context.Context, tenant string, named []core.Attachment) ([]core.Attachment, error) {
	attachments := slices.Clone(named)
	for i := range attachments {
		record, err := m.find(ctx, tenant, attachments[i].Name)
		if err != nil {
			return nil, err
		}
		attachments[i].VolumeID = record.ID
	}
	if err := core.CleanAttachments(attachments); err != nil {
		return nil, err
	}
	return attachments, nil
}

// WithLock calls work while no sandbox can attach the volume, and no other work can touch it.
func (m *Manager) WithLock(ctx context.Context, tenant, name string, work func(Entry) error) error {
	entry, unlock, err := m.lock(ctx, tenant, name)
	if err != nil {
		return err
	}
	defer unlock()
	return work(entry)
}

func (m *Manager) lock(ctx context.Context, tenant, name string) (_ Entry, unlock func(), _ error) {
	for {
		record, err := m.find(ctx, tenant, name)
		if err != nil {
			return Entry{}, nil, err
		}
		unlock, err := m.config.Files.locks.Lock(ctx, record.ID)
		if err != nil {
			return Entry{}, nil, err
		}
		entry, err := m.Get(ctx, tenant, name)
		if err != nil {
			unlock()
			return Entry{}, nil, err
		}
		if entry.ID == record.ID {
			return entry, unlock, nil
		}
		// The name passed to another volume during the wait.
		unlock()
	}
}
