package host

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"sync/atomic"
	"time"

	"cubby/internal/browser"
	"cubby/internal/core"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/host/capacity"
	"cubby/internal/host/pool"
	"cubby/internal/host/template"
	"cubby/internal/machine"
	"cubby/internal/machine/agentclient"
	"cubby/internal/network/gateway"
)

const (
	// warmLimit is for a guest to be warmed and paused.
	warmLimit = 2 * time.Minute
	// handOutLimit leaves room for its hooks.
	handOutLimit = 2 * time.Minute
)

// spare is a machine in the pool: restored, unique, warm and paused. It has no record,
// so after a crash it is a stray. The sandbox that gets it takes its id, and with that its folder.
type spare struct {
	launched
	id      string
	control *gateway.Control
	claim   *capacity.Claim
	spoiled atomic.Bool
	unwatch context.CancelFunc
	owner   *Host
}

func (s *spare) Spoiled() bool { return s.spoiled.Load() }

func (s *spare) spoil() {
	s.spoiled.Store(true)
	s.owner.pool.Ring()
}

// Discard can be repeated.
func (s *spare) Discard() {
	s.unwatch()
	if s.Instance != nil {
		if err := s.Destroy(); err != nil {
			s.owner.Logger.Error("could not end a pooled machine; the next start will", "error", err)
		}
	}
	s.claim.Release()
}

func (h *Host) newPool() *pool.Pool[*spare] {
	makers := max(1, runtime.NumCPU()/2)
	return pool.New(pool.Config[*spare]{
		Each: h.PoolEach, Total: h.PoolTotal, Makers: makers, Current: h.currentOf, Make: h.makeSpare, Logger: h.Logger,
		Busy: func() bool { return len(h.startSlots) >= makers },
	})
}

// KeepReady has the pool stock a built-in template before it has been used.
func (h *Host) KeepReady(name string) { h.pool.Keep(templateSource("", name)) }

// Pooled counts the machines that are ready in the pool.
func (h *Host) Pooled() int { return h.pool.Ready() }

func templateSource(tenant, name string) pool.Source {
	if template.IsBuiltIn(name) {
		tenant = ""
	}
	return pool.Source{Tenant: tenant, Template: name}
}

func profileSource(id string) pool.Source { return pool.Source{ProfileID: id} }

// currentOf says what a create would start from now.
func (h *Host) currentOf(ctx context.Context, source pool.Source) (pool.Version, error) {
	if h.Fleet.Draining() {
		return pool.Version{}, nil
	}
	if source.ProfileID == "" {
		lease, baked, err := h.Templates.Baked(ctx, source.Tenant, source.Template)
		if baked {
			lease.Release()
		}
		return pool.Version{GenerationID: lease.Generation.ID}, err
	}
	id, err := h.logins.SnapshotToPool(ctx, source.ProfileID)
	if id == "" || err != nil {
		return pool.Version{}, err
	}
	from, err := h.Store.HeldSnapshot(ctx, id)
	return pool.Version{GenerationID: from.GenerationID, SnapshotID: id}, err
}

// takeSpare returns nil unless the pool has a copy of just what a blueprint starts from. Drives are fixed at the restore, so none has volumes.
func (h *Host) takeSpare(b blueprint) *spare {
	source := templateSource(b.Tenant, b.Template)
	if b.from.Kind == core.ProfileSnapshot {
		source = profileSource(b.from.ProfileID)
	} else if b.from.ID != "" {
		return nil
	}
	if len(b.Volumes) > 0 || b.Errand {
		return nil
	}
	s, taken := h.pool.Take(source, pool.Version{GenerationID: b.GenerationID, SnapshotID: b.from.ID})
	if taken {
		s.unwatch()
		s.claim.Release()
	}
	return s
}

func (h *Host) makeSpare(ctx context.Context, _ pool.Source, version pool.Version) (_ *spare, err error) {
	defer h.pins.add(version.SnapshotID)()
	generation, err := h.Templates.Held(ctx, version.GenerationID)
	from := baselineOf(generation)
	if version.SnapshotID != "" && err == nil {
		from, err = h.Store.HeldSnapshot(ctx, version.SnapshotID)
	}
	if err != nil {
		return nil, err
	}
	record := core.Sandbox{ID: core.NewID("sb"), Tenant: from.Tenant, Browser: from.Browser}
	rebase(&record, core.Origin{}, generation.Generation)
	s := &spare{id: record.ID, owner: h, control: gateway.NewControl(gateway.NewLog(nil)), unwatch: func() {}}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	evict := func(string) { s.spoil(); cancel() }
	if s.claim = h.Ledger.AdmitPooled(capacity.Request{Size: record.Size, Loads: machine.Usage{Memory: from.MemoryBytes, Disk: from.DiskBytes}}, evict); s.claim == nil {
		return nil, pool.ErrNotNow
	}
	if s.launched, err = h.launch(ctx, record, gateway.Held{Control: s.control}, generation, from, unasked); err == nil && s.Instance == nil {
		err = errors.New("its memory cannot be restored: " + s.whyCold)
	}
	if err == nil {
		s.claim.Track(s.Machine.Usage, evict)
		err = s.warm(ctx, len(generation.Generation.Config.Browser) > 0)
	}
	if s.Spoiled() {
		err = pool.ErrSpoiled
	}
	if err != nil {
		s.Discard()
		return nil, err
	}
	watching, unwatch := context.WithCancel(h.ctx)
	s.unwatch = unwatch
	go func() {
		if _ = s.Machine.Wait(watching); watching.Err() == nil { // why it ended concerns nobody
			s.spoil()
		}
	}()
	return s, nil
}

// warm does once all that the hand-out and a first task will, and leaves the guest halted.
func (s *spare) warm(ctx context.Context, hasBrowser bool) error {
	ctx, stop := s.WhileRunning(ctx)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, warmLimit)
	defer cancel()
	if hasBrowser {
		if err := browser.Warm(ctx, s.Agent); err != nil {
			return err
		}
	}
	err := cmp.Or(s.Halt(ctx, wire.Freeze{}), s.Proceed(ctx))
	if err == nil {
		_, err = s.Agent.Run(ctx, agentclient.NewCommandID(), wire.Start{Cmd: "true", Timeout: warmLimit}, nil)
	}
	if err == nil {
		err = s.Halt(ctx, wire.Freeze{Forget: true})
	}
	return cmp.Or(context.Cause(ctx), err)
}

// handOut gives a spare the sandbox's clock, variables, hooks and network. If it reports false, the sandbox has to be restored.
func (h *Host) handOut(l *live, why occasion) (result launched, ok bool) {
	ctx, cancel := context.WithTimeout(l.ctx, handOutLimit)
	defer cancel()
	result = l.spare.launched
	result.why, result.pooled = why, true
	_, egressErr := h.watchEgress(ctx, l)
	renewal, err := h.renewal(l.record, why)
	if err = cmp.Or(egressErr, err); err == nil {
		renewal.OnHookFailure = func(reason string) { result.hookFailure = reason }
		err = l.spare.HandOut(ctx, renewal)
	}
	if err == nil {
		l.spare = nil
		return result, true
	}
	if l.ctx.Err() == nil {
		h.Logger.Warn("a pooled machine did not go on, so another is restored", "sandbox", l.id, "error", err)
	}
	l.discardSpare()
	l.unwatchEgress()
	return result, false
}

func (l *live) discardSpare() {
	if l.spare != nil {
		l.spare.Discard()
		l.spare = nil
	}
}
