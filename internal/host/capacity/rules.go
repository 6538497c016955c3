package capacity

import (
	"cubby/internal/core"
	"cubby/internal/machine"
)

func sum(a, b machine.Usage) machine.Usage {
	return machine.Usage{Memory: a.Memory + b.Memory, Disk: a.Disk + b.Disk}
}

// headroom is the least that a busy machine is charged, however little it is measured to hold.
func (r Request) headroom() machine.Usage {
	return machine.Usage{
		Memory: max(r.Loads.Memory, min(memoryHeadroom, int64(r.Size.MemoryMB)*mib)),
		Disk:   max(r.Loads.Disk, min(diskHeadroom, int64(r.Size.DiskMB)*mib)),
	}
}

// beyond returns how far a exceeds b, in memory and in disk. Neither is negative.
func beyond(a, b machine.Usage) machine.Usage {
	return machine.Usage{Memory: max(0, a.Memory-b.Memory), Disk: max(0, a.Disk-b.Disk)}
}

// promise is the room that a busy or an idle machine has yet to grow into.
func (c *Claim) promise(busy bool) machine.Usage {
	headroom := c.request.headroom()
	if !busy {
		headroom = machine.Usage{Disk: min(headroom.Disk, idleDiskHeadroom)}
	}
	return beyond(headroom, c.usage)
}

// charges returns what machines hold, and the headroom that they have yet to grow into.
func (l *Ledger) charges() (used, promised machine.Usage) {
	for claim := range l.claims {
		used = sum(used, claim.usage)
		promised = sum(promised, claim.promise(claim.hasHeadroom))
	}
	return used, promised
}

// room is what the queue is served from.
type room struct {
	// spare is what no machine holds, above the reserves and within the budget.
	spare    machine.Usage
	promised machine.Usage
	// promisedToWork is what will be promised once the machines that are not working have settled.
	promisedToWork machine.Usage
	anyTakesCalls  bool
}

func (l *Ledger) roomIn(free machine.Usage) (r room) {
	var used machine.Usage
	used, r.promised = l.charges()
	r.spare = machine.Usage{Memory: l.spareMemory(used, free), Disk: free.Disk - l.limits.DiskReserve}
	for claim := range l.claims {
		// A machine that runs and reports no activity keeps its headroom for good.
		neverSettles := claim.measure != nil && claim.report == nil
		// A client that works over a connection, such as CDP, has no call open.
		getsMessages := claim.activity.Connected && claim.takesCalls
		isWorking := claim.activity.Working || getsMessages || neverSettles
		r.promisedToWork = sum(r.promisedToWork, claim.promise(isWorking))
		r.anyTakesCalls = r.anyTakesCalls || claim.takesCalls
	}
	return r
}

func (r room) left() machine.Usage     { return beyond(r.spare, r.promised) }
func (r room) leftSoon() machine.Usage { return beyond(r.spare, r.promisedToWork) }

func (l *Ledger) overMemory(w *waiter, room room) error {
	switch {
	case w.claim != nil:
		return l.overMemoryForCall(w.claim, room)
	case w.request.ForLogin:
		return l.shortage("memory", w.need(), room.spare.Memory)
	}
	return l.shortage("memory", w.need(), room.left().Memory)
}

func (l *Ledger) overMemoryForCall(claim *Claim, room room) error {
	_, isHeld := l.claims[claim]
	// If no machine takes calls, none will finish and make room. So one may always work.
	isOnlyOne := !room.anyTakesCalls && room.spare.Memory >= 0
	if !isHeld || claim.takesCalls || isOnlyOne {
		return nil
	}
	promisedToOthers := room.promised.Memory - claim.promise(claim.hasHeadroom).Memory
	return l.shortage("memory", claim.promise(true).Memory, max(0, room.spare.Memory-promisedToOthers))
}

// spareMemory returns the memory that is left above the host's reserve and within the budget.
func (l *Ledger) spareMemory(used, free machine.Usage) int64 {
	memory := free.Memory - l.limits.MemoryReserve
	if l.limits.MemoryBudget > 0 {
		memory = min(memory, l.limits.MemoryBudget-used.Memory)
	}
	return memory
}

// Room returns what is left for new machines, and what is kept for the running ones to grow into.
func (l *Ledger) Room() (left, promised machine.Usage, err error) {
	free, err := l.gauge()
	l.mu.Lock()
	defer l.mu.Unlock()
	room := l.roomIn(l.withoutPool(free))
	return room.left(), room.promised, err
}

// MemoryLeftIfAllBusy is the memory that would be left for new machines if every machine had its headroom.
// It is negative on a host where calls may have to wait, so a fleet prefers other hosts.
func (l *Ledger) MemoryLeftIfAllBusy() (int64, error) {
	free, err := l.gauge()
	l.mu.Lock()
	defer l.mu.Unlock()
	left := l.roomIn(l.withoutPool(free)).spare.Memory
	for claim := range l.claims {
		left -= claim.promise(true).Memory
	}
	return left, err
}

func (l *Ledger) shortage(what string, need, left int64) error {
	if left >= need {
		return nil
	}
	return core.Errorf(core.CodeHostBusy, "the host is short of %s: a sandbox needs %d MiB, "+
		"and %d MiB are left beside the %d running; try again, or delete one",
		what, need/mib, max(0, left)/mib, len(l.claims))
}

func (l *Ledger) overBudget(request Request) error {
	need, budget := request.headroom().Memory, l.limits.MemoryBudget
	if budget > 0 && need > budget {
		return core.Errorf(core.CodeHostBusy,
			"this sandbox needs %d MiB, and the server's whole memory budget is %d MiB; ask an admin to raise it",
			need/mib, budget/mib)
	}
	return nil
}

// overQuota returns an error if a request, with its tenant's other claims, would be over the tenant's quota.
func overQuota(request Request, claims map[*Claim]struct{}) error {
	if request.ForLogin {
		return nil
	}
	count, memory, disk := 1, request.Size.MemoryMB, request.Size.DiskMB
	for claim := range claims {
		if claim.request.Tenant.Name == request.Tenant.Name && !claim.request.ForLogin {
			count++
			memory += claim.request.Size.MemoryMB
			disk += claim.request.Size.DiskMB
		}
	}
	return request.Tenant.Admits(count, memory, disk)
}

// RoomOnDisk refuses a write of that many bytes if it would eat into the reserve.
func (l *Ledger) RoomOnDisk(size int64) error {
	free, err := l.gauge()
	if err != nil {
		return err
	}
	if free.Disk-l.limits.DiskReserve < size {
		return core.Errorf(core.CodeHostDiskFull, "the host's disk is full: %d MiB are free, "+
			"%d MiB are kept in reserve, and this needs %d MiB more; free some space there",
			free.Disk/mib, l.limits.DiskReserve/mib, (size+mib-1)/mib)
	}
	return nil
}
