package capacity

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"cubby/internal/core"
	"cubby/internal/machine"
)

func TestAPooledMachineKeepsNobodyOutAndGoesFirst(t *testing.T) {
	l, request := roomFor(2, 0), by("a", core.Quota{MaxSandboxes: 2})
	holding := func() (machine.Usage, error) { return machine.Usage{Memory: 100 * mib}, nil }
	evictions := 0
	l.AdmitPooled(request, nil).Track(holding, func(string) { evictions++ })
	for admitted := range 2 {
		claim, err := l.Admit(t.Context(), request)
		if err != nil || evictions != 0 {
			t.Fatalf("beside %d others: %v, after %d evictions", admitted, err, evictions)
		}
		claim.Track(holding, func(reason string) { t.Errorf("a sandbox was evicted: %s", reason) })
		l.guard()
	}
	l.guard()
	if evictions != 1 || l.AdmitPooled(request, nil) != nil || l.Totals().Machines != 2 {
		t.Errorf("on a full host: %d evictions, and %+v", evictions, l.Totals())
	}
}

func TestStartingMachinesCountAgainstThePool(t *testing.T) {
	l := roomFor(1, 0)
	first := l.AdmitPooled(by("a", unbounded), nil)
	if first == nil || l.AdmitPooled(by("a", unbounded), nil) != nil {
		t.Fatal("the room for one did not take just one")
	}
	if first.Release(); l.AdmitPooled(by("a", unbounded), nil) == nil {
		t.Error("its place did not come free")
	}
}

func TestSandboxesAreSparedWhileThePoolShrinks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		free := machine.Usage{Memory: plenty, Disk: plenty}
		l := NewLedger(Limits{MemoryReserve: 100 * mib}, gaugeOf(&free))
		var ended []string
		end := func(name string) func(string) { return func(string) { ended = append(ended, name) } }
		l.AdmitPooled(by("a", unbounded), end("half made"))
		l.Assume(by("a", unbounded)).Track(func() (machine.Usage, error) { return machine.Usage{Memory: mib}, nil }, end("sandbox"))
		free.Memory = 0
		l.guard()
		l.guard()
		ended = append(ended, "later")
		time.Sleep(poolShrinkTimeout)
		if l.guard(); fmt.Sprint(ended) != "[half made later sandbox]" {
			t.Errorf("ended: %v", ended)
		}
	})
}

func TestThePoolGivesUpNoMoreThanIsNeeded(t *testing.T) {
	l, evictions := roomFor(2, 0), 0
	for range 3 {
		evict := func(string) { evictions++ }
		l.AdmitPooled(by("a", unbounded), evict).Track(func() (machine.Usage, error) { return machine.Usage{Memory: memoryHeadroom / 2}, nil }, evict)
	}
	l.Assume(by("a", unbounded))
	l.guard()
	if l.guard(); evictions != 1 {
		t.Errorf("it gave up %d", evictions)
	}
}
