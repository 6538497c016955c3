package host

import (
	"context"

	"cubby/internal/core"
)

// Delete destroys a sandbox, and returns when nothing is left of it but its events and its egress log.
func (h *Host) Delete(ctx context.Context, tenant, id string) error {
	return h.deleteAnywhere(ctx, tenant, id, "it was deleted on request")
}

// deleteAnywhere destroys a sandbox on whichever host has it.
func (h *Host) deleteAnywhere(ctx context.Context, tenant, id, reason string) error {
	record, err := h.Records.Get(ctx, tenant, id)
	if err != nil {
		return err
	}
	// A failed sandbox has no machine, so any host can delete it.
	if h.config.Fleet.Elsewhere(record.Host) && record.Status != core.Failed {
		return h.config.Peers.DeleteOn(ctx, record.Host, tenant, id, reason)
	}
	return h.Sandboxes.Delete(ctx, tenant, id, reason)
}
