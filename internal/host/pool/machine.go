package pool

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"cubby/internal/browser"
	"cubby/internal/core"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/host/capacity"
	"cubby/internal/host/launch"
	"cubby/internal/host/template"
	"cubby/internal/machine"
	"cubby/internal/machine/agentclient"
	"cubby/internal/network/gateway"
)

// warmTimeout is how long a guest has to be warmed and halted.
const warmTimeout = 2 * time.Minute

// Machine is a guest in the pool: restored, unique, warm and halted.
// It has no record, so after a crash the next server removes it.
type Machine struct {
	// ID becomes the id of the sandbox that gets the machine, because the machine's folder is named for it.
	ID string
	// Control holds the guest's traffic until the sandbox's network rules are put in it.
	Control *gateway.Control

	pool         *Pool
	launched     launch.Result
	claim        *capacity.Claim
	lost         atomic.Bool
	stopWatching context.CancelFunc
}

// HandOut gives the guest a sandbox's clock, variables and hooks, and lets it run.
// The sandbox's network rules must be in Control by then.
func (m *Machine) HandOut(ctx context.Context, record core.Sandbox, reason launch.Reason) (launch.Result, error) {
	renewal, err := m.pool.config.Launcher.Renewal(record, reason)
	if err != nil {
		return launch.Result{}, err
	}
	result := m.launched
	result.Reason, result.Pooled = reason, true
	renewal.OnHookFailure = func(failure string) { result.HookFailure = failure }
	if err := m.launched.HandOut(ctx, renewal); err != nil {
		return launch.Result{}, err
	}
	return result, nil
}

// Discard ends the machine. Calling it again is harmless.
func (m *Machine) Discard() {
	m.stopWatching()
	if m.launched.Instance != nil {
		if err := m.launched.Destroy(); err != nil {
			m.pool.config.Logger.Error("could not end a pooled machine; the next start will", "error", err)
		}
	}
	m.claim.Release()
}

func (m *Machine) unusable() bool { return m.lost.Load() }

func (m *Machine) markLost() {
	m.lost.Store(true)
	m.pool.inventory.changed.Notify()
}

// leavePool hands the watching and the measuring of the machine over to its taker.
func (m *Machine) leavePool() {
	m.stopWatching()
	m.claim.Release()
}

// build restores and warms a machine.
func (p *Pool) build(ctx context.Context, wanted version) (*Machine, error) {
	unpin := p.config.Pins.Add(wanted.snapshotID)
	defer unpin()
	generation, from, err := p.open(ctx, wanted)
	if err != nil {
		return nil, err
	}
	record := core.Sandbox{ID: core.NewID("sb"), Tenant: from.Tenant, Browser: from.Browser}
	launch.Rebase(&record, core.Origin{}, generation.Generation)

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watching, stopWatching := context.WithCancel(context.Background())
	m := &Machine{ID: record.ID, Control: gateway.NewControl(gateway.NewLog(nil)), pool: p, stopWatching: stopWatching}
	evict := func(string) {
		m.markLost()
		cancel()
	}
	loads := machine.Usage{Memory: from.MemoryBytes, Disk: from.DiskBytes}
	m.claim = p.config.Ledger.AdmitPooled(capacity.Request{Size: record.Size, Loads: loads}, evict)
	if m.claim == nil {
		stopWatching()
		return nil, errNoRoom
	}

	request := launch.Request{
		Record: record, Generation: generation, From: from, Rules: gateway.Held{Control: m.Control}, Reason: launch.Internal,
	}
	err = m.prepare(ctx, request, evict)
	if m.unusable() {
		err = errUnusable
	}
	if err != nil {
		m.Discard()
		return nil, err
	}
	go m.watch(watching)
	return m, nil
}

// open returns the generation and the snapshot that a version names.
func (p *Pool) open(ctx context.Context, wanted version) (template.Lease, core.Snapshot, error) {
	generation, err := p.config.Templates.OpenGeneration(ctx, wanted.generationID)
	if err != nil {
		return generation, core.Snapshot{}, fmt.Errorf("open the template: %w", err)
	}
	if wanted.snapshotID == "" {
		return generation, launch.Baseline(generation), nil
	}
	from, err := p.config.Store.Snapshots.GetIncludingDeleted(ctx, wanted.snapshotID)
	if err != nil {
		return generation, from, fmt.Errorf("read the profile's snapshot: %w", err)
	}
	return generation, from, nil
}

// prepare launches the machine, has the ledger measure it, and warms it.
func (m *Machine) prepare(ctx context.Context, request launch.Request, evict func(reason string)) (err error) {
	m.launched, err = m.pool.config.Launcher.Launch(ctx, request)
	if err != nil {
		return err
	}
	if m.launched.Instance == nil {
		return errors.New("its memory cannot be restored: " + m.launched.WhyCold)
	}
	m.claim.Track(m.launched.Machine.Usage, evict)

	ctx, stop := m.launched.WhileRunning(ctx)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, warmTimeout)
	defer cancel()
	hasBrowser := len(request.Generation.Generation.Config.Browser) > 0
	err = m.warm(ctx, hasBrowser)
	// A machine that stops fails its calls, and the stop is the better explanation.
	if cause := context.Cause(ctx); cause != nil {
		return cause
	}
	return err
}

// warm does once all that the hand-out and a first task will do, so that their pages are in memory.
// It leaves the guest halted.
func (m *Machine) warm(ctx context.Context, hasBrowser bool) error {
	guest := m.launched.Instance
	if hasBrowser {
		if err := browser.Warm(ctx, guest.Agent); err != nil {
			return fmt.Errorf("warm the browser: %w", err)
		}
	}
	if err := guest.Halt(ctx, wire.Freeze{}); err != nil {
		return fmt.Errorf("halt the guest: %w", err)
	}
	if err := guest.Proceed(ctx); err != nil {
		return fmt.Errorf("let the guest run: %w", err)
	}
	_, err := guest.Agent.Run(ctx, agentclient.NewCommandID(), wire.Start{Cmd: "true", Timeout: warmTimeout}, nil)
	if err != nil {
		return fmt.Errorf("run a first command: %w", err)
	}
	if err := guest.Halt(ctx, wire.Freeze{Forget: true}); err != nil {
		return fmt.Errorf("halt the warm guest: %w", err)
	}
	return nil
}

// watch marks the machine as lost if it stops before ctx ends.
func (m *Machine) watch(ctx context.Context) {
	_ = m.launched.Machine.Wait(ctx) // nobody is waiting to hear why it stopped
	if ctx.Err() == nil {
		m.markLost()
	}
}
