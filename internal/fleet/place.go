package fleet

import (
	"cmp"
	"context"
	"slices"

	"cubby/internal/core"
)

// roomMB is the memory that a host must have left to count as having room. A host's own admission uses the same figure.
const roomMB = 512

// Need is what a sandbox needs of its host, and what it prefers.
type Need struct {
	// Host, if set, is the only host that will do.
	Host      string
	Isolation core.Isolation
	// Platform, if set, is the platform that saved the sandbox. Another driver cannot start the sandbox,
	// and another processor can start it only without its memory.
	Platform core.Platform
	// Holder is the host that has the sandbox's snapshot or volume on its disk.
	Holder string
	// Baked are the hosts that have the sandbox's template ready.
	Baked []string
	// conflictingHost is a host that the caller has asked for, although Host is required.
	conflictingHost string
}

// On adds the host that the caller has asked for, if any.
func (n Need) On(host string) Need {
	if host != "" && n.Host != "" && host != n.Host {
		n.conflictingHost = host
	}
	n.Host = cmp.Or(n.Host, host)
	return n
}

// fits reports whether a host could start the sandbox.
func (n Need) fits(h core.Host) bool {
	switch {
	case !h.Up(), h.Draining, n.Host != "" && h.Name != n.Host:
		return false
	case h.Isolation == "":
		return true // the host has not been probed yet, and refuses the start itself if it must
	}
	sameDriver := n.Platform.Driver == "" || n.Platform.Driver == h.Platform.Driver
	return sameDriver && h.Isolation.AtLeast(n.Isolation)
}

// rank scores a host by each criterion, the most important first. The greater list is the better host.
func (n Need) rank(p *peer) []int64 {
	score := func(holds bool) int64 {
		if holds {
			return 1
		}
		return 0
	}
	leftMB := p.MemoryLeftMB - p.placed*roomMB
	return []int64{
		score(n.Platform.CPU == "" || n.Platform.CPU == p.Platform.CPU),
		score(p.Ready),
		min(leftMB, roomMB), // among hosts without room, the one that is least overcommitted
		score(p.Name == n.Holder),
		score(slices.Contains(n.Baked, p.Name)),
		leftMB,
	}
}

// choose returns the best host that fits, or nil.
// The name breaks a tie, so that hosts which have read the same records choose alike.
func (n Need) choose(hosts map[string]*peer) (best *peer) {
	for _, p := range hosts {
		if !n.fits(p.Host) {
			continue
		}
		if best == nil {
			best = p
			continue
		}
		order := slices.Compare(n.rank(p), n.rank(best))
		if order > 0 || (order == 0 && p.Name < best.Name) {
			best = p
		}
	}
	return best
}

// Place chooses a host for a sandbox. If all hosts are full it still chooses one, which queues the start.
func (m *Member) Place(ctx context.Context, need Need) (string, error) {
	if need.conflictingHost != "" {
		return "", core.Errorf(core.CodeConflict,
			"this must run on host %s, which has its profile or its volume, and not on %.80s",
			need.Host, need.conflictingHost)
	}
	if name, found := m.placeOnKnownHost(need); found {
		return name, nil
	}
	if err := m.Refresh(ctx); err != nil {
		return "", err
	}
	if name, found := m.placeOnKnownHost(need); found {
		return name, nil
	}
	return "", m.errNoneFits(need)
}

// placeOnKnownHost chooses from the hosts as they were last read, and counts the sandbox against the chosen host.
func (m *Member) placeOnKnownHost(need Need) (name string, found bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	best := need.choose(m.hosts)
	if best == nil {
		return "", false
	}
	best.placed++
	return best.Name, true
}

// fitsElsewhere reports whether another host could start a sandbox.
func (m *Member) fitsElsewhere(need Need) bool {
	return slices.ContainsFunc(m.knownHosts(), func(h core.Host) bool { return h.Name != m.Name && need.fits(h) })
}

func (m *Member) errNoneFits(need Need) error {
	required, found := m.knownHost(need.Host)
	switch {
	case need.Host != "" && !found:
		return errNoHost(core.CodeInvalid, need.Host)
	case need.Host != "" && (!required.Up() || required.Draining):
		return core.Errorf(core.CodeNotReady, "this must run on host %s, which is down or is being drained", need.Host)
	case slices.ContainsFunc(m.knownHosts(), Need{}.fits):
		return core.Errorf(core.CodeIsolationUnavailable,
			"no host that could take this has %s with isolation %s; see them with: cubby host list",
			cmp.Or(need.Platform.Driver, "a driver"), cmp.Or(need.Isolation, core.Emulated))
	}
	return core.Errorf(core.CodeNotReady, "every host is down or is being drained")
}
