package host

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"cubby/internal/core"
	"cubby/internal/host/template"
)

// Persisted is something that outlives a task.
type Persisted struct {
	Kind, Name, Reason    string
	CreatedAt, LastUsedAt time.Time
	SizeBytes             int64
	// Reset is the command that clears it.
	Reset string
}

// Persisted lists all of a tenant's that outlives a task.
func (h *Host) Persisted(ctx context.Context, tenant string) ([]Persisted, error) {
	sandboxes, sandboxesErr := h.Store.Sandboxes(ctx, tenant)
	snapshots, snapshotsErr := h.Store.Snapshots(ctx, tenant, "")
	volumes, volumesErr := h.Volumes(ctx, tenant)
	templates, templatesErr := h.Templates.List(ctx, tenant)
	secrets, secretsErr := h.Store.Secrets(ctx, tenant)
	if err := errors.Join(sandboxesErr, snapshotsErr, volumesErr, templatesErr, secretsErr); err != nil {
		return nil, err
	}
	var list, kept []Persisted
	savePoints := map[string][]core.Snapshot{}
	for _, s := range snapshots {
		switch s.Kind {
		case core.SavePoint:
			savePoints[s.SandboxID] = append(savePoints[s.SandboxID], s)
		case core.ManualSnapshot:
			kept = append(kept, Persisted{"snapshot", cmp.Or(s.Name, s.ID), s.Reason, s.CreatedAt, s.LastUsedAt, core.StoredBytes(s), "cubby snapshot delete " + s.ID})
		case core.ForkSnapshot, core.ProfileSnapshot: // these end with their forks and their profiles
		}
	}
	for _, s := range sandboxes {
		reset := "cubby sandbox reset " + s.ID
		if s.Status == core.Failed {
			reset = "cubby sandbox delete " + s.ID
		}
		if s.Status == core.Hibernated || (s.Status == core.Failed && len(savePoints[s.ID]) > 0) || (s.Status != core.Failed && s.Lifecycle.Lasting()) {
			list = append(list, Persisted{"sandbox", s.ID, s.Lifecycle.Reason, s.CreatedAt, h.lastUsed(s), core.StoredBytes(savePoints[s.ID]...), reset})
		}
	}
	list = append(list, kept...)
	for _, v := range volumes {
		if v.OwnerID != "" {
			v.Reason = cmp.Or(v.Reason, "it was cloned for sandbox "+v.OwnerID+", and ends with that")
		}
		list = append(list, Persisted{"volume", v.Name, v.Reason, v.CreatedAt, v.LastUsedAt, v.SizeBytes, "cubby volume reset " + v.Name})
	}
	for _, t := range templates {
		if !template.IsBuiltIn(t.Name) && t.Status != template.Building {
			list = append(list, Persisted{"template", t.Name, "it was built to create sandboxes from", t.BakedAt, t.BakedAt, t.SizeBytes, "cubby template delete " + t.Name})
		}
	}
	for _, s := range secrets {
		list = append(list, Persisted{"secret", s.Name, "it is for requests to " + strings.Join(s.Hosts, ", "), s.CreatedAt, s.UpdatedAt, 0, "cubby secret delete " + s.Name})
	}
	return list, nil
}

func (h *Host) lastUsed(record core.Sandbox) time.Time {
	l := h.keeperOf(record.Tenant, record.ID)
	if l == nil || record.Status != core.Running {
		return cmp.Or(record.StoppedAt, record.StartedAt, record.CreatedAt)
	}
	return now().Add(-l.idleNow().Truncate(time.Millisecond))
}

// withinStorageQuota refuses to store more for a tenant that is, or with that many MiB more would be, over its quota.
func (h *Host) withinStorageQuota(ctx context.Context, name string, moreMB int) error {
	tenant, err := h.Store.Tenant(ctx, name)
	if err != nil || tenant.Quota.MaxStorageMB == 0 {
		return err
	}
	snapshots, snapshotsErr := h.Store.StoredLayers(ctx, name)
	volumes, volumesErr := h.Store.Volumes(ctx, name)
	if err := errors.Join(snapshotsErr, volumesErr); err != nil {
		return err
	}
	total := int(core.StoredBytes(snapshots...)>>20) + moreMB
	for _, v := range volumes {
		total += v.SizeMB
	}
	if limit := tenant.Quota.MaxStorageMB; total > limit || (total == limit && moreMB == 0) {
		return core.Errorf(core.CodeQuotaExceeded, "this would take tenant %s to %d MiB of snapshots and volumes or more, and its max_storage_mb is %d; see them with: cubby persisted", name, total, limit)
	}
	return nil
}
