package drive

import (
	"bytes"
	"encoding/json"
	"io"
	"slices"

	"cubby/internal/core"
)

const (
	// memoFile is in the guest's memory, so it goes wherever the tabs go.
	memoFile     = "/dev/.cubby/tabs.json"
	maxMemoBytes = 32 << 10
)

// memo is what the browser does not know of its tabs. Losing it only makes the newest tab the current one.
type memo struct {
	// Tabs are oldest first.
	Tabs    []string `json:"tabs"`
	Current string   `json:"current"`
}

// smallFile drops what does not fit a memo.
type smallFile struct{ content []byte }

func (f *smallFile) Write(data []byte) (int, error) {
	if len(f.content)+len(data) > maxMemoBytes {
		return 0, io.ErrShortWrite
	}
	f.content = append(f.content, data...)
	return len(data), nil
}

// withMemo lets one call at a time read the memo and change it.
func (c *call) withMemo(change func(*memo) error) error {
	release, err := c.Turns.take(c.ctx, c.ID)
	if err != nil {
		return err
	}
	defer release()
	var file smallFile
	var m memo
	if err := c.Agent.ReadFile(c.ctx, memoFile, &file); core.CodeOf(err) == core.CodeGuestBusy {
		return err
	} else if err != nil || json.Unmarshal(file.content, &m) != nil || len(slices.Compact(slices.Sorted(slices.Values(m.Tabs)))) != len(m.Tabs) {
		m = memo{}
	}
	if err := change(&m); err != nil {
		return err
	}
	text, err := json.Marshal(m)
	if err == nil && !bytes.Equal(text, file.content) {
		_, err = c.Agent.WriteFile(c.ctx, memoFile, bytes.NewReader(text), int64(len(text)), 0o600)
	}
	return err
}
