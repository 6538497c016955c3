package snapshots

import "sync"

// Pins keep snapshots from being collected until a record refers to them. The zero value is ready to use.
// The mutex is never held during a removal, so a slow disk or database delays only the snapshot being removed.
type Pins struct {
	mu     sync.Mutex
	counts map[string]int
	// removals has a channel for each snapshot that is being removed, which is closed when that has ended.
	removals map[string]chan struct{}
}

// Add pins a snapshot. If that very snapshot is being removed, Add returns when the removal has ended.
func (p *Pins) Add(id string) (unpin func()) {
	p.mu.Lock()
	if p.counts == nil {
		p.counts = map[string]int{}
	}
	p.counts[id]++
	removal := p.removals[id]
	p.mu.Unlock()
	if removal != nil {
		<-removal
	}
	return sync.OnceFunc(func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.counts[id]--
		if p.counts[id] == 0 {
			delete(p.counts, id)
		}
	})
}

func (p *Pins) has(id string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.counts[id] > 0
}

// UnlessPinned calls remove, unless the snapshot is pinned or another caller is removing it.
func (p *Pins) UnlessPinned(id string, remove func() error) (removed bool, err error) {
	p.mu.Lock()
	if p.counts[id] > 0 || p.removals[id] != nil {
		p.mu.Unlock()
		return false, nil
	}
	if p.removals == nil {
		p.removals = map[string]chan struct{}{}
	}
	removal := make(chan struct{})
	p.removals[id] = removal
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.removals, id)
		close(removal)
	}()
	err = remove()
	return err == nil, err
}
