package capacity

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"cubby/internal/core"
	"cubby/internal/machine"
	"cubby/internal/sys/syncx"
)

// guest is a machine whose size and activity a test sets.
type guest struct {
	*Claim
	mu                 sync.Mutex
	memory             int64
	working, connected bool
	usedAt             time.Time
	measurements       int
	asleep             bool
}

// guardedLedger returns a running ledger with that budget.
func guardedLedger(t *testing.T, budgetMB int64, gauge Gauge) *Ledger {
	l := NewLedger(Limits{MemoryBudget: budgetMB * mib, QueueWait: 5 * time.Second}, gauge)
	go l.Run(t.Context())
	return l
}

func ampleHost() (machine.Usage, error) { return machine.Usage{Memory: plenty, Disk: plenty}, nil }

// startGuest makes a claim's machine. Its hibernation takes a second, and its eviction fails the test.
func startGuest(t *testing.T, claim *Claim, memoryMB int64) *guest {
	g := &guest{Claim: claim, memory: memoryMB * mib, usedAt: time.Now()}
	claim.Track(func() (usage machine.Usage, _ error) {
		g.with(func() { g.measurements++; usage.Memory = g.memory })
		return usage, nil
	}, func(reason string) { t.Errorf("evicted: %s", reason) })
	claim.OfferHibernation(func() (activity Activity) {
		g.with(func() {
			activity = Activity{Working: g.working, Connected: g.connected}
			if !g.working {
				activity.Idle = time.Since(g.usedAt)
			}
		})
		return activity
	}, func(string) error {
		g.with(func() { g.asleep = !g.working })
		if g.isAsleep() {
			select {
			case <-time.After(time.Second):
			case <-t.Context().Done():
			}
			claim.Release()
		}
		return nil
	})
	return g
}

func (g *guest) with(change func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	change()
}

func (g *guest) isAsleep() (asleep bool) {
	g.with(func() { asleep = g.asleep })
	return asleep
}

func (g *guest) setWorking(working bool) {
	g.with(func() { g.working, g.usedAt = working, time.Now() })
}

// call returns once the call has its headroom or is waiting.
func (g *guest) call(ctx context.Context) chan error {
	answer := make(chan error, 1)
	go func() {
		err := g.AwaitHeadroom(ctx, time.Now())
		g.setWorking(err == nil)
		answer <- err
	}()
	synctest.Wait()
	return answer
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// idleGuests adds machines of 100 MiB for the tenants, and lets them settle.
func idleGuests(t *testing.T, l *Ledger, tenants ...string) (guests []*guest) {
	for _, tenant := range tenants {
		guests = append(guests, startGuest(t, l.Assume(by(tenant, unbounded)), 100))
	}
	pass(settleTime + guardInterval)
	return guests
}

func TestAnIdleMachineIsChargedWhatItHoldsUntilItWorksOrGrows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := guardedLedger(t, 1000, ampleHost)
		g := idleGuests(t, l, "a")[0]
		expectLeft := func(when string, wantMB int64) {
			t.Helper()
			left, _, _ := l.Room()
			if ifBusy, _ := l.MemoryLeftIfAllBusy(); left.Memory != wantMB*mib || ifBusy != 488*mib {
				t.Errorf("%s: %d MiB are left, and %d if all were busy", when, left.Memory/mib, ifBusy/mib)
			}
		}
		expectLeft("idle", 900)
		if answer := g.call(t.Context()); len(answer) == 0 {
			t.Fatal("a call waited on a host with room")
		}
		pass(time.Minute)
		expectLeft("in a long call", 488)
		g.setWorking(false)
		pass(settleTime + guardInterval)
		expectLeft("after the call", 900)
		for range 10 {
			g.with(func() { g.memory += growthStep })
			pass(settleTime / 2)
		}
		expectLeft("growing by itself", 488)
	})
}

func TestHeadroomGoesToTheTenantWithTheFewestBusyMachinesAndNotToNewOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := guardedLedger(t, 1300, ampleHost)
		guests := idleGuests(t, l, "greedy", "greedy", "greedy", "modest")
		guests[0].call(t.Context())
		guests[1].call(t.Context())
		create := enqueue(t.Context(), l, by("new", unbounded))
		greedy, modest := guests[2].call(t.Context()), guests[3].call(t.Context())
		if len(greedy)+len(modest) > 0 || !guests[0].KeepHeadroom() {
			t.Fatal("a call did not wait, or a second call on a busy machine would")
		}
		guests[0].Release()
		synctest.Wait()
		if len(modest) != 1 || len(greedy)+len(create) > 0 {
			t.Errorf("answered: modest %d, greedy %d, the create %d", len(modest), len(greedy), len(create))
		}
	})
}

func TestACallHibernatesAMachineWithAConnectionLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := guardedLedger(t, 1100, ampleHost)
		guests := idleGuests(t, l, "a", "a", "a", "a")
		busy, caller, connected, unused := guests[0], guests[1], guests[2], guests[3]
		connected.with(func() { connected.connected = true })
		busy.call(t.Context())
		answer := caller.call(t.Context())
		pass(queueIdle - 5*time.Second)
		if !unused.isAsleep() || connected.isAsleep() || len(answer) > 0 {
			t.Fatal("the unused machine was not the only one to hibernate")
		}
		pass(10 * time.Second)
		if !connected.isAsleep() || caller.isAsleep() || len(answer) == 0 {
			t.Error("the long silent connection kept the call waiting")
		}
	})
}

// keepUsing uses a machine twice a second, so briefly that the ledger never sees a call open.
func (g *guest) keepUsing(ctx context.Context) {
	for ctx.Err() == nil && (g.KeepHeadroom() || g.AwaitHeadroom(ctx, time.Now()) == nil) {
		g.setWorking(false)
		select {
		case <-ctx.Done():
		case <-time.After(settleTime / 2):
		}
	}
}

func TestACreateDoesNotWaitForAMachineThatGetsMessagesToSettle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := guardedLedger(t, 1100, ampleHost)
		guests := idleGuests(t, l, "a", "a")
		connected, unused := guests[0], guests[1]
		connected.with(func() { connected.connected = true })
		go connected.keepUsing(t.Context())
		pass(queueIdle)
		create := enqueue(t.Context(), l, by("a", unbounded))
		pass(3 * time.Second)
		if !unused.isAsleep() || len(create) == 0 || <-create != nil {
			t.Error("the unused machine did not make room")
		}
	})
}

func TestAReturningSandboxThatWaitsInTurnsStallsTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := guardedLedger(t, 1100, ampleHost)
		inUse := idleGuests(t, l, "a", "a")[0]
		go inUse.keepUsing(t.Context())
		pass(settleTime)
		request := by("a", unbounded)
		request.ReturningSince = time.Now()
		for time.Since(request.ReturningSince) < 2*stallTime {
			if _, err := l.Admit(t.Context(), request); err == nil {
				return
			}
		}
		t.Error("the unused machine did not make room")
	})
}

func TestCallsThatNeverWaitDoNotHideAStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := guardedLedger(t, 1100, ampleHost)
		inUse := idleGuests(t, l, "a", "a")[0]
		go func() {
			for inUse.AwaitHeadroom(t.Context(), time.Now()) == nil && t.Context().Err() == nil {
				inUse.setWorking(false)
				_ = syncx.Sleep(t.Context(), settleTime/2)
			}
		}()
		pass(queueIdle)
		create := enqueue(t.Context(), l, by("a", unbounded))
		pass(stallTime + 3*time.Second)
		if len(create) == 0 {
			t.Error("the create still waits")
		}
	})
}

func TestACallGivesUpOnlyAfterMaxWaitOrWithItsCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := guardedLedger(t, 700, ampleHost)
		guests := idleGuests(t, l, "a", "a")
		guests[0].call(t.Context())
		ctx, leave := context.WithCancel(t.Context())
		left, stayed, begun := guests[1].call(ctx), guests[1].call(t.Context()), time.Now()
		leave()
		if err := <-left; !errors.Is(err, context.Canceled) {
			t.Errorf("the caller that left: %v", err)
		}
		if err := <-stayed; core.CodeOf(err) != core.CodeHostBusy || time.Since(begun) != MaxWait {
			t.Errorf("after %v: %v", time.Since(begun), err)
		}
	})
}

func TestMachinesWhoseCallsWaitAreHibernatedBeforeAnyIsEvicted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := guardedLedger(t, 1000, ampleHost)
		guests := idleGuests(t, l, "a", "a", "a", "a", "a")
		for _, g := range guests {
			g.call(t.Context())
		}
		guests[0].with(func() { guests[0].memory = 850 * mib })
		pass(3 * time.Second)
		if totals := l.Totals(); totals.Machines != 2 || totals.Memory != 950*mib {
			t.Errorf("got %+v", totals)
		}
	})
}

func TestCallsOnAdoptedMachinesTakeTurnsToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := guardedLedger(t, 1500, ampleHost)
		var guests []*guest
		for range 6 {
			guests = append(guests, startGuest(t, l.Assume(by("a", unbounded)), 100))
		}
		for _, g := range guests {
			if g.KeepHeadroom() {
				t.Fatal("a call did not have to ask")
			}
			g.call(t.Context())
		}
		pass(3 * settleTime)
		if queued := l.Totals().Queued; queued != 4 {
			t.Errorf("%d calls wait, where two fit", queued)
		}
	})
}

func TestAnIdleMachineIsMeasuredSeldomUnlessTheHostLosesRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var g *guest
		var started sync.Mutex
		started.Lock()
		l := guardedLedger(t, 0, func() (free machine.Usage, _ error) {
			started.Lock()
			defer started.Unlock()
			g.with(func() { free = machine.Usage{Memory: plenty - g.memory, Disk: plenty} })
			return free, nil
		})
		g = startGuest(t, l.Assume(by("a", unbounded)), 100)
		started.Unlock()
		pass(2 * settleTime)
		g.with(func() { g.measurements = 0 })
		pass(10 * idleInterval)
		g.with(func() {
			if g.measurements != 10 {
				t.Errorf("it was measured %d times", g.measurements)
			}
			g.memory += 2 * suddenLoss
		})
		pass(guardInterval)
		if got := g.Usage().Memory; got != 100*mib+2*suddenLoss {
			t.Errorf("after it grew, it is charged %d MiB", got/mib)
		}
	})
}

// Whatever the sizes and the timing, each task runs, and machines that stay within their headroom fit the budget.
func TestEveryTaskRunsWithinTheBudget(t *testing.T) {
	const budgetMB, forks = 10_000, 60
	for seed := range uint64(10) {
		synctest.Test(t, func(t *testing.T) {
			l := guardedLedger(t, budgetMB, ampleHost)
			var admitted, finished sync.WaitGroup
			admitted.Add(forks)
			for i := range uint64(forks) {
				finished.Go(func() {
					random := rand.New(rand.NewPCG(seed, i))
					claim, err := l.Admit(t.Context(), by("a", unbounded))
					if err != nil {
						t.Errorf("seed %d: a create: %v", seed, err)
						admitted.Done()
						return
					}
					time.Sleep(time.Duration(random.IntN(6000)) * time.Millisecond)
					g := startGuest(t, claim, 70+random.Int64N(41))
					admitted.Done()
					admitted.Wait()
					for range 3 {
						g, err = callOrWake(t, l, g)
						if err != nil {
							t.Errorf("seed %d: a call: %v", seed, err)
							return
						}
						g.with(func() { g.memory = max(g.memory, (300+random.Int64N(201))*mib) })
						time.Sleep(time.Duration(random.IntN(3000)) * time.Millisecond)
						if used := l.Totals().Memory; used > budgetMB*mib {
							t.Errorf("seed %d: the machines hold %d MiB", seed, used/mib)
						}
						g.setWorking(false)
						time.Sleep(time.Duration(random.IntN(5000)) * time.Millisecond)
					}
				})
			}
			finished.Wait()
		})
	}
}

// callOrWake does what a supervisor does for a call, and returns the machine that the call runs on.
func callOrWake(t *testing.T, l *Ledger, g *guest) (*guest, error) {
	request := by("a", unbounded)
	request.ReturningSince = time.Now()
	if err := g.AwaitHeadroom(t.Context(), time.Now()); err != nil {
		return nil, err
	}
	g.setWorking(true)
	for g.isAsleep() {
		claim, err := l.Admit(t.Context(), request)
		if err == nil {
			g = startGuest(t, claim, g.Usage().Memory/mib)
			g.setWorking(true)
		} else if time.Since(request.ReturningSince) > MaxWait {
			return nil, err
		}
	}
	return g, nil
}
