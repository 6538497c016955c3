package capacity

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	_ "cubby/e2e/fixture/seeded"
	"cubby/internal/core"
	"cubby/internal/machine"
)

const plenty = 1 << 40

func gaugeOf(free *machine.Usage) Gauge { return func() (machine.Usage, error) { return *free, nil } }

// roomFor returns a ledger whose budget takes that many new machines.
func roomFor(machines int64, wait time.Duration) *Ledger {
	return NewLedger(Limits{MemoryBudget: machines * memoryHeadroom, QueueWait: wait}, gaugeOf(&machine.Usage{Memory: plenty, Disk: plenty}))
}

func by(tenant string, quota core.Quota) Request {
	return Request{Tenant: core.Tenant{Name: tenant, Quota: quota}, Size: core.Size{CPU: 1, MemoryMB: 4096, DiskMB: 1024}}
}

var unbounded core.Quota

// enqueue returns once the request has been answered or is waiting.
func enqueue(ctx context.Context, l *Ledger, request Request) chan error {
	answer := make(chan error, 1)
	go func() {
		_, err := l.Admit(ctx, request)
		answer <- err
	}()
	synctest.Wait()
	return answer
}

func TestQueueIsServedInOrderAndTheRestAreRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := roomFor(1, 5*time.Second)
		running := l.Assume(by("a", unbounded))
		ctx, leave := context.WithCancel(t.Context())
		left, first, second := enqueue(ctx, l, by("a", unbounded)), enqueue(t.Context(), l, by("a", unbounded)), enqueue(t.Context(), l, by("a", unbounded))
		leave()
		if err := <-left; !errors.Is(err, context.Canceled) {
			t.Errorf("the one that left: %v", err)
		}
		running.Release()
		running.Release()
		if first, second := <-first, <-second; first != nil || core.CodeOf(second) != core.CodeHostBusy {
			t.Errorf("first: %v; second: %v", first, second)
		}
		if totals := l.Totals(); totals.Machines != 1 || totals.Queued != 0 {
			t.Errorf("got %+v", totals)
		}
	})
}

func TestTenantOverItsQuotaHoldsUpNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, limited := roomFor(9, time.Minute), by("a", core.Quota{MaxSandboxes: 1})
		for _, request := range []Request{limited, by("b", unbounded), by("b", unbounded)} {
			l.Assume(request)
		}
		over, other := enqueue(t.Context(), l, limited), enqueue(t.Context(), l, by("b", unbounded))
		if len(other) == 0 || <-other != nil || core.CodeOf(<-over) != core.CodeQuotaExceeded {
			t.Error("the other tenant waited, or the quota did not hold")
		}
	})
}

func TestALoginFindsRoomBesideThoseThatWaitForIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, task := roomFor(2, time.Minute), by("a", core.Quota{MaxSandboxes: 2})
		l.Assume(task)
		l.Assume(task)
		login := task
		login.ForLogin = true
		other := enqueue(t.Context(), l, by("b", unbounded))
		if err := <-enqueue(t.Context(), l, login); err != nil || core.CodeOf(<-other) != core.CodeHostBusy {
			t.Errorf("the login was refused, or the host was not full: %v", err)
		}
	})
}

func TestBurstDoesNotStarveAnotherTenant(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := roomFor(2, time.Minute)
		l.Assume(by("greedy", unbounded))
		running := l.Assume(by("greedy", unbounded))
		for range maxQueue {
			enqueue(t.Context(), l, by("greedy", unbounded))
		}
		if len(enqueue(t.Context(), l, by("greedy", unbounded))) == 0 {
			t.Error("the queue has no bound")
		}
		modest := enqueue(t.Context(), l, by("modest", unbounded))
		running.Release()
		if err := <-modest; err != nil {
			t.Error(err)
		}
	})
}

func TestARequestThatCanNeverFitDoesNotWait(t *testing.T) {
	for want, test := range map[string]struct {
		limits Limits
		quota  core.Quota
	}{
		"max_memory_mb is 4095":   {Limits{}, core.Quota{MaxMemoryMB: 4095}},
		"budget is 300 MiB":       {Limits{MemoryBudget: 300 * mib}, unbounded},
		"the host's disk is full": {Limits{DiskReserve: plenty}, unbounded},
	} {
		synctest.Test(t, func(t *testing.T) {
			test.limits.QueueWait = time.Minute
			answer := enqueue(t.Context(), NewLedger(test.limits, gaugeOf(&machine.Usage{Memory: plenty, Disk: plenty})), by("a", test.quota))
			if waited, err := len(answer) == 0, <-answer; waited || err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: waited %v, %v", want, waited, err)
			}
		})
	}
}

func TestAdmissionMatchesAModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		room := rapid.IntRange(1, 6).Draw(t, "room")
		l, held := roomFor(int64(room), 0), map[string][]*Claim{}
		quotas := map[string]core.Quota{"a": {MaxSandboxes: 2}, "b": {MaxMemoryMB: 2 * 4096}, "c": {MaxDiskMB: 2 * 1024}}
		tenants := rapid.SampledFrom([]string{"a", "b", "c"})
		t.Repeat(map[string]func(*rapid.T){
			"admit": func(t *rapid.T) {
				name := tenants.Draw(t, "tenant")
				fits := len(held[name]) < 2 && len(held["a"])+len(held["b"])+len(held["c"]) < room
				claim, err := l.Admit(t.Context(), by(name, quotas[name]))
				if (err == nil) != fits || (claim != nil) != fits {
					t.Fatalf("fits is %v: %v", fits, err)
				}
				if fits {
					held[name] = append(held[name], claim)
				}
			},
			"release": func(t *rapid.T) {
				if name := tenants.Draw(t, "tenant"); len(held[name]) > 0 {
					held[name][0].Release()
					held[name] = held[name][1:]
				}
			},
		})
	})
}

func TestGuardEvictsTheLargestAndOneAtATime(t *testing.T) {
	usages := map[string]machine.Usage{"small": {Memory: mib, Disk: mib}, "fat": {Memory: 900 * mib, Disk: mib}, "writer": {Memory: mib, Disk: 700 * mib}}
	for _, test := range []struct {
		free   machine.Usage
		budget int64
		want   string
	}{
		{machine.Usage{Memory: 50 * mib, Disk: 50 * mib}, 902 * mib, ""},
		{machine.Usage{Memory: 49 * mib, Disk: plenty}, 0, "fat: the host was running out of memory"},
		{machine.Usage{Memory: plenty, Disk: plenty}, 901 * mib, "fat: sandboxes together passed"},
		{machine.Usage{Memory: plenty, Disk: 49 * mib}, 0, "writer: the host's disk was nearly full"},
	} {
		l := NewLedger(Limits{MemoryBudget: test.budget, MemoryReserve: 100 * mib, DiskReserve: 100 * mib}, gaugeOf(&test.free))
		var ended []string
		for name, usage := range usages {
			l.Assume(by(name, unbounded)).Track(func() (machine.Usage, error) { return usage, nil }, func(reason string) { ended = append(ended, name+": "+reason) })
		}
		l.guard()
		l.guard()
		if len(ended) != min(len(test.want), 1) || !strings.HasPrefix(strings.Join(ended, ""), test.want) {
			t.Errorf("%+v ended %q", test, ended)
		}
	}
}

func TestFullDiskStopsStreamsAndSparesThoseThatWroteLittle(t *testing.T) {
	l := NewLedger(Limits{DiskReserve: 100 * mib}, gaugeOf(&machine.Usage{Memory: plenty}))
	l.Assume(by("a", unbounded)).Track(func() (machine.Usage, error) { return machine.Usage{Disk: mib}, nil }, func(reason string) { t.Error(reason) })
	l.guard()
	large := strings.Repeat("x", checkInterval)
	_, readErr := io.Copy(io.Discard, l.GuardReader(strings.NewReader(large)))
	_, writeErr := io.WriteString(l.GuardWriter(io.Discard), large)
	if core.CodeOf(readErr) != core.CodeHostDiskFull || core.CodeOf(writeErr) != core.CodeHostDiskFull {
		t.Errorf("read: %v; write: %v", readErr, writeErr)
	}
}

func TestARestoreIsChargedWhatItWillLoad(t *testing.T) {
	l, large := roomFor(4, 0), by("a", unbounded)
	large.Loads.Memory = 3 * memoryHeadroom
	_, first := l.Admit(t.Context(), large)
	_, second := l.Admit(t.Context(), large)
	_, small := l.Admit(t.Context(), by("a", unbounded))
	if first != nil || core.CodeOf(second) != core.CodeHostBusy || small != nil {
		t.Errorf("got %v, %v and %v", first, second, small)
	}
}
