package drive

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"slices"

	"cubby/internal/browser/cdpcall"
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

// readTabState returns the sandbox's tabState, and the text that it was stored as.
func (s Sandbox) readTabState(ctx context.Context) (tabState, []byte, error) {
	var stored limitedBuffer
	// A file that is missing or unreadable counts as empty, but a busy guest may still have a good one.
	switch err := s.Agent.ReadFile(ctx, tabStateFile, &stored); {
	case err == nil:
		return parseTabState(stored.content), stored.content, nil
	case core.CodeOf(err) == core.CodeGuestBusy:
		return tabState{}, nil, err
	}
	return tabState{}, nil, nil
}

// peekTabState starts to read the sandbox's tabState, without its lock. A failure gives the zero state.
func (s Sandbox) peekTabState(ctx context.Context) <-chan tabState {
	result := make(chan tabState, 1)
	go func() {
		state, _, _ := s.readTabState(ctx) // the caller then reads it again, under the lock
		result <- state
	}()
	return result
}

// describes reports whether the state knows exactly the open tabs, and has one of them as its current tab.
func (s tabState) describes(open []cdpcall.Target) bool {
	isUnknown := func(tab cdpcall.Target) bool { return !slices.Contains(s.Tabs, tab.TargetID) }
	return len(open) == len(s.Tabs) && !slices.ContainsFunc(open, isUnknown) && slices.Contains(s.Tabs, s.Current)
}

// updateTabState reads the sandbox's tabState, passes it to change, and writes it back, all under a lock.
func (c *call) updateTabState(change func(*tabState) error) error {
	unlock, err := c.Turns.tabStates.Lock(c.ctx, c.ID)
	if err != nil {
		return err
	}
	defer unlock()

	state, stored, err := c.readTabState(c.ctx)
	if err != nil {
		return err
	}
	if err := change(&state); err != nil {
		return err
	}
	text, err := json.Marshal(state)
	if err != nil {
		return err
	}
	if bytes.Equal(text, stored) {
		return nil
	}
	_, err = c.Agent.WriteFile(c.ctx, tabStateFile, bytes.NewReader(text), int64(len(text)), 0o600)
	return err
}
