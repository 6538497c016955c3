package demoshop

import (
	"slices"
	"sync"
)

const historyLength = 1000

// history is a list that holds only the newest historyLength items.
type history[T any] struct {
	mu    sync.Mutex
	items []T
}

func (h *history[T]) add(item T) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.items) == historyLength {
		h.items = slices.Delete(h.items, 0, 1)
	}
	h.items = append(h.items, item)
}

func (h *history[T]) all() []T {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.items)
}
