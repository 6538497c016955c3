package syncx

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestLockAllTakesAllKeysOrNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var locks KeyedLock
		tryAll := func(keys ...string) (func(), error) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			return locks.LockAll(ctx, keys)
		}
		unlock, err := tryAll("b", "b")
		if err != nil {
			t.Fatalf("a key that is given twice: %v", err)
		}
		if _, err := tryAll("b", "a"); err == nil {
			t.Fatal("a key had two holders")
		}
		unlock()
		if _, err := tryAll("a", "b"); err != nil {
			t.Errorf("the failed call kept a key: %v", err)
		}
	})
}
