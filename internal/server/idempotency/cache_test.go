package idempotency

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestTheCacheEvictsItsOldestRecordsAndExpiresTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c cache
		has := func(id string) bool {
			_, found := c.get(id)
			return found
		}
		third := record{Outcome: Outcome{Body: make([]byte, maxCacheBytes/3)}}
		for _, id := range []string{"a", "b", "c"} {
			c.add(id, third)
		}
		if has("a") || !has("b") || !has("c") {
			t.Errorf("when full, it has a: %v, b: %v, c: %v", has("a"), has("b"), has("c"))
		}
		time.Sleep(cacheTTL)
		synctest.Wait()
		if has("b") || has("c") || c.bytes != 0 {
			t.Errorf("after the TTL, it has %d records of %d bytes", len(c.entries), c.bytes)
		}
	})
}
