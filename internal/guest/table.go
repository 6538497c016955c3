package guest

import (
	"slices"
	"sync"

	"cubby/internal/guest/proto/wire"
)

const (
	maxRunning        = 256
	maxFinished       = 128
	maxFinishedOutput = 32 << 20
)

// commandTable holds the running commands and the newest finished ones, oldest first.
type commandTable struct {
	mu   sync.Mutex
	list []*command
}

func (t *commandTable) add(c *command) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if running := t.trim(maxFinished); running >= maxRunning {
		return failf(wire.CauseBusy,
			"%d commands are running in this sandbox, which is the limit; wait for one or kill one", running)
	}
	t.list = append(t.list, c)
	return nil
}

func (t *commandTable) drop(c *command) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.list = slices.DeleteFunc(t.list, func(other *command) bool { return other == c })
	c.group.remove()
}

func (t *commandTable) forgetFinished() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.trim(0)
}

// trim forgets the oldest finished commands beyond keep, or beyond maxFinishedOutput, and counts the running commands.
// The caller holds t.mu.
func (t *commandTable) trim(keep int) (running int) {
	finished, output := 0, 0
	for i, c := range slices.Backward(t.list) {
		if c.state().Exit == nil {
			running++
			continue
		}
		_, cost := c.output.size()
		finished++
		output += cost
		if finished > keep || output > maxFinishedOutput {
			c.group.remove()
			t.list = slices.Delete(t.list, i, i+1)
		}
	}
	return running
}

func (t *commandTable) find(id string) (*command, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, c := range t.list {
		if c.id == id {
			return c, nil
		}
	}
	return nil, failf(wire.CauseNoCommand, "this sandbox has no command %q; it keeps only the latest finished ones", id)
}

func (t *commandTable) states() []wire.Command {
	t.mu.Lock()
	defer t.mu.Unlock()
	states := make([]wire.Command, len(t.list))
	for i, c := range t.list {
		states[i] = c.state()
	}
	return states
}
