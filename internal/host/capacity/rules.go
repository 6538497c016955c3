package capacity

import (
	"cubby/internal/core"
	"cubby/internal/machine"
)

func sum(a, b machine.Usage) machine.Usage {
	return machine.Usage{Memory: a.Memory + b.Memory, Disk: a.Disk + b.Disk}
}

// headroom is the least that a machine is charged, however little it is measured to hold.
func (r Request) headroom() machine.Usage {
	return machine.Usage{
		Memory: max(r.Loads.Memory, min(memoryHeadroom, int64(r.Size.MemoryMB)*mib)),
		Disk:   max(r.Loads.Disk, min(diskHeadroom, int64(r.Size.DiskMB)*mib)),
	}
}

// charges returns what machines hold, and the headroom that they have yet to grow into.
func (l *Ledger) charges() (used, promised machine.Usage) {
	for claim := range l.claims {
		room := claim.request.headroom()
		used = sum(used, claim.usage)
		promised.Memory += max(0, room.Memory-claim.usage.Memory)
		promised.Disk += max(0, room.Disk-claim.usage.Disk)
	}
	return used, promised
}

func (l *Ledger) overMemory(request Request, free machine.Usage) error {
	used, promised := l.charges()
	if request.ForLogin {
		promised.Memory = 0
	}
	return l.shortage("memory", request.headroom().Memory, l.spareMemory(used, free)-promised.Memory)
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
	free = l.withoutPool(free)
	used, promised := l.charges()
	left.Memory = max(0, l.spareMemory(used, free)-promised.Memory)
	left.Disk = max(0, free.Disk-l.limits.DiskReserve-promised.Disk)
	return left, promised, err
}

func (l *Ledger) overDisk(request Request, free machine.Usage) error {
	_, promised := l.charges()
	return l.shortage("disk", request.headroom().Disk, free.Disk-l.limits.DiskReserve-promised.Disk)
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
