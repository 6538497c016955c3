package drive

import (
	"bytes"
	"encoding/json"
	"io"
	"slices"

	"cubby/internal/core"
)

const (
	// tabStateFile is in the guest's memory, so snapshots and forks carry it along with the tabs.
	tabStateFile     = "/dev/.cubby/tabs.json"
	maxTabStateBytes = 32 << 10
)

// tabState is what the browser does not record: the order of its tabs, and which is current.
// Losing it only makes the newest tab the current tab.
type tabState struct {
	// Tabs are oldest first.
	Tabs    []string `json:"tabs"`
	Current string   `json:"current"`
}

// parseTabState returns the zero state for a damaged file, which the guest may have written.
func parseTabState(text []byte) tabState {
	var state tabState
	if json.Unmarshal(text, &state) != nil {
		return tabState{}
	}
	distinct := slices.Compact(slices.Sorted(slices.Values(state.Tabs)))
	if len(distinct) != len(state.Tabs) {
		return tabState{}
	}
	return state
}

// limitedBuffer is a writer that refuses more than maxTabStateBytes.
type limitedBuffer struct{ content []byte }

func (b *limitedBuffer) Write(data []byte) (int, error) {
	if len(b.content)+len(data) > maxTabStateBytes {
		return 0, io.ErrShortWrite
	}
	b.content = append(b.content, data...)
	return len(data), nil
}

// updateTabState reads the sandbox's tabState, passes it to change, and writes it back, all under a lock.
func (c *call) updateTabState(change func(*tabState) error) error {
	unlock, err := c.Turns.tabStates.Lock(c.ctx, c.ID)
	if err != nil {
		return err
	}
	defer unlock()

	var stored limitedBuffer
	var state tabState
	// A file that is missing or unreadable counts as empty, but a busy guest may still have a good one.
	switch err := c.Agent.ReadFile(c.ctx, tabStateFile, &stored); {
	case err == nil:
		state = parseTabState(stored.content)
	case core.CodeOf(err) == core.CodeGuestBusy:
		return err
	}
	if err := change(&state); err != nil {
		return err
	}
	text, err := json.Marshal(state)
	if err != nil {
		return err
	}
	if bytes.Equal(text, stored.content) {
		return nil
	}
	_, err = c.Agent.WriteFile(c.ctx, tabStateFile, bytes.NewReader(text), int64(len(text)), 0o600)
	return err
}
