package host

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"cubby/internal/core"
	"cubby/internal/host/template"
	"cubby/internal/host/volumes"
)

// Persisted is something that outlives a task.
type Persisted struct {
	Kind, Name, Reason    string
	CreatedAt, LastUsedAt time.Time
	SizeBytes             int64
	// Reset is the command that clears it.
	Reset string
}

// Persisted lists a tenant's sandboxes, snapshots, volumes, templates and secrets that outlive a task.
func (h *Host) Persisted(ctx context.Context, tenant string) ([]Persisted, error) {
	sandboxes, err := h.config.Store.Sandboxes.List(ctx, tenant)
	if err != nil {
		return nil, fmt.Errorf("list sandboxes: %w", err)
	}
	snapshots, err := h.config.Store.Snapshots.List(ctx, tenant, "")
	if err != nil {
		return nil, fmt.Errorf("list snapshots: %w", err)
	}
	volumes, err := h.Volumes.List(ctx, tenant)
	if err != nil {
		return nil, fmt.Errorf("list volumes: %w", err)
	}
	templates, err := h.config.Templates.List(ctx, tenant)
	if err != nil {
		return nil, fmt.Errorf("list templates: %w", err)
	}
	secrets, err := h.config.Store.Secrets.List(ctx, tenant)
	if err != nil {
		return nil, fmt.Errorf("list secrets: %w", err)
	}
	return slices.Concat(
		h.persistedSandboxes(sandboxes, snapshots),
		persistedSnapshots(snapshots),
		persistedVolumes(volumes),
		persistedTemplates(templates),
		persistedSecrets(secrets),
	), nil
}

func (h *Host) persistedSandboxes(sandboxes []core.Sandbox, snapshots []core.Snapshot) (list []Persisted) {
	savePoints := map[string][]core.Snapshot{}
	for _, s := range snapshots {
		if s.Kind == core.SavePoint {
			savePoints[s.SandboxID] = append(savePoints[s.SandboxID], s)
		}
	}
	for _, s := range sandboxes {
		persists := s.Status == core.Hibernated || s.Lifecycle.Lasting()
		reset := "cubby sandbox reset " + s.ID
		if s.Status == core.Failed {
			persists = len(savePoints[s.ID]) > 0
			reset = "cubby sandbox delete " + s.ID
		}
		if persists {
			list = append(list, Persisted{
				Kind: "sandbox", Name: s.ID, Reason: s.Lifecycle.Reason, Reset: reset,
				CreatedAt: s.CreatedAt, LastUsedAt: h.Sandboxes.LastUsed(s), SizeBytes: core.StoredBytes(savePoints[s.ID]...),
			})
		}
	}
	return list
}

// persistedSnapshots lists the manual snapshots. The other kinds end with their sandboxes, forks and profiles.
func persistedSnapshots(snapshots []core.Snapshot) (list []Persisted) {
	for _, s := range snapshots {
		if s.Kind == core.ManualSnapshot {
			list = append(list, Persisted{
				Kind: "snapshot", Name: cmp.Or(s.Name, s.ID), Reason: s.Reason, Reset: "cubby snapshot delete " + s.ID,
				CreatedAt: s.CreatedAt, LastUsedAt: s.LastUsedAt, SizeBytes: core.StoredBytes(s),
			})
		}
	}
	return list
}

func persistedVolumes(entries []volumes.Entry) (list []Persisted) {
	for _, v := range entries {
		if v.OwnerID != "" && v.Reason == "" {
			v.Reason = "it was cloned for sandbox " + v.OwnerID + ", and ends with that"
		}
		list = append(list, Persisted{
			Kind: "volume", Name: v.Name, Reason: v.Reason, Reset: "cubby volume reset " + v.Name,
			CreatedAt: v.CreatedAt, LastUsedAt: v.LastUsedAt, SizeBytes: v.SizeBytes,
		})
	}
	return list
}

func persistedTemplates(entries []template.Entry) (list []Persisted) {
	for _, t := range entries {
		if !template.IsBuiltIn(t.Name) && t.Status != template.Building {
			list = append(list, Persisted{
				Kind: "template", Name: t.Name, Reason: "it was built to create sandboxes from",
				Reset: "cubby template delete " + t.Name, CreatedAt: t.BakedAt, LastUsedAt: t.BakedAt, SizeBytes: t.SizeBytes,
			})
		}
	}
	return list
}

func persistedSecrets(secrets []core.Secret) (list []Persisted) {
	for _, s := range secrets {
		list = append(list, Persisted{
			Kind: "secret", Name: s.Name, Reason: "it is for requests to " + strings.Join(s.Hosts, ", "),
			Reset: "cubby secret delete " + s.Name, CreatedAt: s.CreatedAt, LastUsedAt: s.UpdatedAt,
		})
	}
	return list
}
