package supervisor

import (
	"cmp"
	"sync"
	"time"

	"cubby/internal/core"
	"cubby/internal/host/launch"
)

// maxStarts is enough for a plot.
const maxStarts = 500

// Start is one create, fork, wake, reset or recovery.
type Start struct {
	Time    time.Time
	Reason  launch.Reason
	Elapsed time.Duration
	tenant  string
}

// startHistory has the latest starts since the server's own.
type startHistory struct {
	mu     sync.Mutex
	starts []Start
}

func (h *startHistory) add(tenant string, start Start) {
	h.mu.Lock()
	defer h.mu.Unlock()
	start.tenant = tenant
	h.starts = append(h.starts, start)
	h.starts = h.starts[max(0, len(h.starts)-maxStarts):]
}

// Starts returns a tenant's part of the host's latest starts, oldest first.
func (r *Registry) Starts(tenant string) []Start {
	r.history.mu.Lock()
	defer r.history.mu.Unlock()
	var own []Start
	for _, start := range r.history.starts {
		if start.tenant == tenant {
			own = append(own, start)
		}
	}
	return own
}

// Count returns how many sandboxes have a machine, or are about to have one.
func (r *Registry) Count() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.supervisors)
}

// Starting returns how many machines are being restored or booted.
func (r *Registry) Starting() int { return int(r.startSlots.taken.Load()) }

// Working returns how many sandboxes are starting, have a call open, or have been used within the given time.
func (r *Registry) Working(within time.Duration) (count int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.supervisors {
		s.mu.Lock()
		if s.phase == starting || s.activity.sessions > 0 || (s.vm != nil && time.Since(s.activity.lastUsed) < within) {
			count++
		}
		s.mu.Unlock()
	}
	return count
}

// Heads returns the ids of the snapshots that the next captures will build on.
func (r *Registry) Heads() map[string]bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	heads := map[string]bool{}
	for _, s := range r.supervisors {
		heads[s.currentRecord().HeadID] = true
	}
	return heads
}

// MemoryUsed is the memory that a sandbox held and did not share when it was last measured. With no machine it is 0.
func (r *Registry) MemoryUsed(tenant, id string) int64 {
	s := r.find(tenant, id)
	if s == nil {
		return 0
	}
	s.mu.Lock()
	v := s.vm
	s.mu.Unlock()
	// Outside the lock, because the ledger takes the supervisor's lock while it holds its own.
	if v == nil {
		return 0
	}
	return v.claim.Usage().Memory
}

// LastUsed returns when a sandbox was last used, as far as this host knows.
func (r *Registry) LastUsed(record core.Sandbox) time.Time {
	s := r.find(record.Tenant, record.ID)
	if s == nil || record.Status != core.Running {
		return cmp.Or(record.StoppedAt, record.StartedAt, record.CreatedAt)
	}
	return core.Now().Add(-s.idleTime().Truncate(time.Millisecond))
}
