package snapshot

import (
	"context"
	"maps"
	"sync"
	"time"
)

// verificationTTL is how long captures build on an intact layer without reading it again.
const verificationTTL = 10 * time.Minute

// Verify reads every frame that the snapshot needs. Damage is a *DamageError.
func (s *Snapshot) Verify(ctx context.Context) error {
	for _, l := range s.layers {
		if err := s.verifyLayer(ctx, l, func(part string, f *frame) bool { return s.view(part).uses(f) }); err != nil {
			return err
		}
	}
	return nil
}

// isIntact reads all of a layer. Unless reverify is set, it skips a layer that was recently found intact.
func (s *Snapshot) isIntact(ctx context.Context, l *layer, reverify bool) bool {
	if !reverify && s.store.verified.has(l) {
		return true
	}
	if s.verifyLayer(ctx, l, func(string, *frame) bool { return true }) != nil {
		return false
	}
	s.store.verified.add(l)
	return true
}

func (s *Snapshot) verifyLayer(ctx context.Context, l *layer, matters func(part string, f *frame) bool) error {
	buffer := scratches.Get().(*scratch)
	defer scratches.Put(buffer)
	for _, p := range l.Parts {
		for _, f := range p.Frames {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			if !matters(p.Name, f) {
				continue
			}
			if _, err := l.unseal(f, buffer); err != nil {
				s.store.verified.forget(l)
				return err
			}
		}
	}
	return nil
}

// verifiedLayers caches which layers are intact.
// It spares a frequent autosave from reading its whole chain each time.
type verifiedLayers struct {
	mu      sync.Mutex
	byFile  map[string]verification
	cleaned time.Time
}

type verification struct{ at, modified time.Time }

func (v *verifiedLayers) add(l *layer) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.byFile == nil {
		v.byFile = map[string]verification{}
	}
	if time.Since(v.cleaned) > verificationTTL {
		v.cleaned = time.Now()
		maps.DeleteFunc(v.byFile, func(_ string, old verification) bool { return time.Since(old.at) > verificationTTL })
	}
	v.byFile[l.name.File] = verification{time.Now(), l.info.ModTime()}
}

func (v *verifiedLayers) forget(l *layer) {
	v.mu.Lock()
	defer v.mu.Unlock()
	delete(v.byFile, l.name.File)
}

func (v *verifiedLayers) has(l *layer) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	last := v.byFile[l.name.File]
	return time.Since(last.at) < verificationTTL && last.modified.Equal(l.info.ModTime())
}
