package host

import (
	"context"

	"cubby/internal/sandbox"
)

// Events hands over a sandbox's events so far, and with wait, the rest up to its end.
// They can be read for a day after that.
func (h *Host) Events(ctx context.Context, tenant, id string, wait bool, use func([]sandbox.Event) error) error {
	if _, err := h.stored(ctx, tenant, id); err != nil {
		return err
	}
	// Events are written only on the way to one of these two moments.
	var moments []chan struct{}
	if l := h.find(tenant, id); l != nil && wait {
		moments = []chan struct{}{l.ready, l.gone}
	}
	for seen := 0; ; moments = moments[1:] {
		events, err := h.Store.Events(ctx, id)
		if err != nil {
			return err
		}
		if err := use(events[min(seen, len(events)):]); err != nil {
			return err
		}
		if seen = len(events); len(moments) == 0 {
			break
		}
		select {
		case <-moments[0]:
		case <-moments[len(moments)-1]:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	if wait && h.ctx.Err() != nil {
		return ErrStopping
	}
	return nil
}
