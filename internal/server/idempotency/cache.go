package idempotency

import (
	"slices"
	"sync"
	"time"
)

const (
	cacheTTL      = 2 * time.Minute
	maxCacheBytes = 64 << 20
	// entryOverhead is an estimate of an entry's size without its body.
	entryOverhead = 1 << 10
)

// cache holds records in memory for cacheTTL, and evicts the oldest when it is full. Its zero value is ready to use.
type cache struct {
	mu sync.Mutex
	// entries are oldest first.
	entries []cacheEntry
	bytes   int
}

type cacheEntry struct {
	id     string
	record record
}

func (e cacheEntry) size() int { return len(e.record.Body) + entryOverhead }

func (c *cache) get(id string) (record, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := c.indexLocked(id); i >= 0 {
		return c.entries[i].record, true
	}
	return record{}, false
}

// add caches a record. The cache must not have the id already.
func (c *cache) add(id string, r record) {
	c.mu.Lock()
	defer c.mu.Unlock()
	entry := cacheEntry{id: id, record: r}
	c.entries = append(c.entries, entry)
	c.bytes += entry.size()
	for c.bytes > maxCacheBytes {
		c.deleteLocked(0)
	}
	// The timer refers only to the id, so that an evicted body can be freed.
	time.AfterFunc(cacheTTL, func() { c.remove(id) })
}

func (c *cache) remove(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := c.indexLocked(id); i >= 0 {
		c.deleteLocked(i)
	}
}

func (c *cache) indexLocked(id string) int {
	return slices.IndexFunc(c.entries, func(e cacheEntry) bool { return e.id == id })
}

func (c *cache) deleteLocked(i int) {
	c.bytes -= c.entries[i].size()
	c.entries = slices.Delete(c.entries, i, i+1)
}
