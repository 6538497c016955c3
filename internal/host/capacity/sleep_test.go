package capacity

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"cubby/internal/machine"
)

func TestIdleMachinesSleepBeforeAnyIsEnded(t *testing.T) {
	for name, test := range map[string]struct {
		free, budget int64
		waiter       bool
		refuse       bool
		want         string
	}{
		"with room":                         {free: plenty, want: "[]"},
		"into the reserve":                  {free: 99 * mib, want: "[long sleeps brief sleeps]"},
		"past half the reserve":             {free: 49 * mib, want: "[busy ends]"},
		"a little over the budget":          {free: plenty, budget: 2200 * mib, want: "[long sleeps]"},
		"further over than sleep can mend":  {free: plenty, budget: 900 * mib, want: "[busy ends]"},
		"over the budget, and none sleeps":  {free: plenty, budget: 2200 * mib, refuse: true, want: "[long sleeps brief sleeps busy ends]"},
		"for a create, only the long idle":  {free: plenty, budget: 2400 * mib, waiter: true, want: "[long sleeps]"},
		"and a create never ends a machine": {free: plenty, budget: 2400 * mib, waiter: true, refuse: true, want: "[long sleeps]"},
	} {
		synctest.Test(t, func(t *testing.T) {
			l := NewLedger(Limits{MemoryBudget: test.budget, MemoryReserve: 100 * mib, QueueWait: time.Second}, gaugeOf(&machine.Usage{Memory: test.free, Disk: plenty}))
			var happened []string
			for name, each := range map[string]struct {
				memory int64
				idle   time.Duration
			}{"busy": {1100 * mib, 0}, "brief": {600 * mib, 2 * time.Second}, "long": {600 * mib, time.Minute}} {
				claim := l.Assume(by("a", unbounded))
				claim.Track(func() (machine.Usage, error) { return machine.Usage{Memory: each.memory}, nil }, func(string) { happened = append(happened, name+" ends") })
				claim.OfferHibernation(func() Activity { return Activity{Idle: each.idle, Working: each.idle == 0} }, func(string) error {
					if happened = append(happened, name+" sleeps"); test.refuse {
						return errors.New("it cannot be saved")
					}
					claim.Release()
					return nil
				})
			}
			if test.waiter {
				answer := enqueue(t.Context(), l, by("b", unbounded))
				defer func() {
					if err := <-answer; (err != nil) != test.refuse {
						t.Errorf("%s: the create got %v", name, err)
					}
				}()
			}
			for range 5 {
				l.guard()
				synctest.Wait()
			}
			if got := fmt.Sprint(happened); got != test.want {
				t.Errorf("%s: %s", name, got)
			}
		})
	}
}
