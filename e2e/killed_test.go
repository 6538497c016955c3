package e2e

import (
	"errors"
	"testing"
	"time"

	"cubby/client"
	"cubby/e2e/fixture"
)

// A VMM's sockets break before its end is seen. Whenever it dies, that is the sandbox's crash, and no fault of the server's.
func TestAVMMThatDiesDuringACallIsACrash(t *testing.T) {
	const moments = 12
	ctx, c := t.Context(), shared.Client
	hibernate := func(id string) error { return errorOf(c.Hibernate(ctx, id, client.HibernateRequest{})) }
	for name, calls := range map[string]struct {
		asleep bool
		make   func(id string) error
	}{
		"hibernate": {make: hibernate},
		"snapshot": {make: func(id string) error {
			taken, err := c.CreateSnapshot(ctx, id, client.SnapshotRequest{})
			if err != nil {
				return err
			}
			return c.DeleteSnapshot(ctx, taken.ID)
		}},
		"wake": {asleep: true, make: func(id string) error { return errorOf(c.Wake(ctx, id)) }},
		"pause and resume": {make: func(id string) error {
			if err := c.Pause(ctx, id); err != nil {
				return err
			}
			return c.Resume(ctx, id)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			var takes time.Duration
			hit := 0
			// The first round only times the call.
			for round := range moments + 1 {
				b := create(t, c, autosaving)
				if calls.asleep {
					check(t, hibernate(b.ID))
				}
				// Not the helpers that the call starts, whose own deaths would give it away.
				machine := fixture.ProcessesIn(shared.MachineDir(b.ID))
				began, outcome := time.Now(), make(chan error, 1)
				go func() { outcome <- calls.make(b.ID) }()
				if round == 0 {
					check(t, <-outcome)
					takes = time.Since(began)
				} else {
					time.Sleep(takes * time.Duration(round-1) / moments)
					if calls.asleep {
						machine = fixture.ProcessesIn(shared.MachineDir(b.ID))
					}
					kill(machine)
					if err := <-outcome; err != nil {
						hit++
						if failure, ok := errors.AsType[*client.Error](err); !ok || failure.Code == client.CodeInternal {
							t.Errorf("killed at %d/%d of %v: %v", round-1, moments, takes, err)
						}
					}
				}
				b.delete()
			}
			if hit == 0 {
				t.Skipf("the call takes %v, and no kill fell within it", takes)
			}
			t.Logf("%d of %d kills fell within the call", hit, moments)
		})
	}
}
