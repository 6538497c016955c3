package syncx

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

var errGaveUp = errors.New("the caller gave up")

func briefly(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeoutCause(t.Context(), time.Second, errGaveUp)
	t.Cleanup(cancel)
	return ctx
}

func TestSemaphoreBoundsItsHolders(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slots := NewSemaphore(2)
		release, _ := slots.TryAcquire()
		if _, err := slots.Acquire(briefly(t)); err != nil {
			t.Fatal(err)
		}
		if _, err := slots.Acquire(briefly(t)); !errors.Is(err, errGaveUp) {
			t.Fatalf("a third caller got %v", err)
		}
		release()
		release()
		_, first := slots.TryAcquire()
		_, second := slots.TryAcquire()
		if !first || second {
			t.Errorf("releasing one slot twice let in: %v, %v", first, second)
		}
	})
}

func TestKeyedLockExcludesOnlyTheSameKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var locks KeyedLock
		unlock, _ := locks.Lock(t.Context(), "a")
		if _, err := locks.Lock(briefly(t), "b"); err != nil {
			t.Fatal(err)
		}
		if _, err := locks.Lock(briefly(t), "a"); !errors.Is(err, errGaveUp) {
			t.Fatalf("a second caller got %v", err)
		}
		time.AfterFunc(time.Millisecond, unlock)
		if _, err := locks.Lock(briefly(t), "a"); err != nil {
			t.Fatal(err)
		}
		unlock()
		if _, err := locks.Lock(briefly(t), "a"); !errors.Is(err, errGaveUp) {
			t.Fatalf("the first holder's second unlock freed the key: %v", err)
		}
	})
}

func TestSignalMergesNotifications(t *testing.T) {
	signal := NewSignal()
	signal.Notify()
	signal.Notify()
	if len(signal) != 1 {
		t.Errorf("%d notifications are pending", len(signal))
	}
}
