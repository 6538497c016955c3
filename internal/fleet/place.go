package fleet

import (
	"cmp"
	"context"
	"slices"

	"cubby/internal/core"
)

// roomMB is what a host must have left to be given a sandbox, as its own admission has it.
const roomMB = 512

// Need is what a sandbox asks of its host.
type Need struct {
	// Host, if set, is the only one that will do.
	Host      string
	Isolation core.Isolation
	// Platform, if set, is the one that saved it. Another driver cannot start it, and another processor only without its memory.
	Platform core.Platform
	// Holder has its snapshot, and Baked are those that have its template.
	Holder string
	Baked  []string
	// refused is a host that was asked for, and is not Host.
	refused string
}

func (n Need) fits(h core.Host) bool {
	if !h.Up() || h.Draining || (n.Host != "" && h.Name != n.Host) {
		return false
	}
	// One that has not been probed says so itself, if it cannot.
	return h.Isolation == "" || (h.Isolation.AtLeast(n.Isolation) && cmp.Or(n.Platform.Driver, h.Platform.Driver) == h.Platform.Driver)
}

// rank is greater for the better host. What weighs most comes first.
func (n Need) rank(p *peer) [6]int64 {
	score := func(holds bool) int64 {
		if holds {
			return 1
		}
		return 0
	}
	left := p.MemoryLeftMB - p.placed*roomMB
	return [6]int64{
		score(n.Platform.CPU == "" || n.Platform.CPU == p.Platform.CPU), score(p.Ready), score(left >= roomMB),
		score(p.Name == n.Holder), score(slices.Contains(n.Baked, p.Name)), left,
	}
}

// choose returns nil if none fits. Hosts that have read the same records choose the same.
func (n Need) choose(hosts map[string]*peer) (best *peer) {
	var bestRank [6]int64
	for _, p := range hosts {
		if !n.fits(p.Host) {
			continue
		}
		if rank := n.rank(p); best == nil || cmp.Or(slices.Compare(rank[:], bestRank[:]), cmp.Compare(best.Name, p.Name)) > 0 {
			best, bestRank = p, rank
		}
	}
	return best
}

// Place chooses a host for a sandbox, from what was last read of them. A full one is chosen if all are, and queues it.
func (m *Member) Place(ctx context.Context, need Need) (string, error) {
	if need.refused != "" {
		return "", core.Errorf(core.CodeConflict, "this must run on host %s, which has its profile or its volume, and not on %.80s", need.Host, need.refused)
	}
	for looked := false; ; looked = true {
		m.mu.Lock()
		best := need.choose(m.hosts)
		if best != nil {
			best.placed++
		}
		m.mu.Unlock()
		if best != nil {
			return best.Name, nil
		}
		if looked {
			return "", m.explainNone(need)
		}
		if err := m.Look(ctx); err != nil {
			return "", err
		}
	}
}

// Fits reports whether some host but this one could start a sandbox.
func (m *Member) Fits(need Need) bool {
	return slices.ContainsFunc(m.Hosts(), func(h core.Host) bool { return h.Name != m.Name && need.fits(h) })
}

func (m *Member) explainNone(need Need) error {
	p, found := m.known(need.Host)
	switch {
	case need.Host != "" && !found:
		return core.Errorf(core.CodeInvalid, "there is no host %.80q; see them with: cubby host list", need.Host)
	case need.Host != "" && (!p.Up() || p.Draining):
		return core.Errorf(core.CodeNotReady, "this must run on host %s, which is down or is being drained", need.Host)
	case slices.ContainsFunc(m.Hosts(), Need{}.fits):
		return core.Errorf(core.CodeIsolationUnavailable, "no host that could take this has %s with isolation %s; see them with: cubby host list",
			cmp.Or(need.Platform.Driver, "a driver"), cmp.Or(need.Isolation, core.Emulated))
	}
	return core.Errorf(core.CodeNotReady, "every host is down or is being drained")
}

// On returns the need with the host that a caller has asked for, if it has asked for one.
func (n Need) On(host string) Need {
	if host != "" && n.Host != "" && host != n.Host {
		n.refused = host
	}
	n.Host = cmp.Or(n.Host, host)
	return n
}
