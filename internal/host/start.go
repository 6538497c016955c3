package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"cubby/internal/core"
	"cubby/internal/host/template"
	"cubby/internal/storage/snapshot"
	"cubby/internal/storage/store"
	"cubby/internal/sys/fault"
)

// occasion is why a sandbox starts. Users' hooks see it, so a name never changes.
type occasion string

const (
	creating   occasion = "create"
	forking    occasion = "fork"
	waking     occasion = "wake"
	resetting  occasion = "reset"
	recovering occasion = "recover"
	// booting is told to hooks in place of the others when no process has survived.
	booting occasion = "boot"
	// unasked is for the pool, and for a last stop. It runs no hooks, and never boots.
	unasked occasion = ""
)

// startTurn is how long a start keeps others waiting.
const startTurn = 5 * time.Second

// start gives a sandbox a machine: from its newest whole save point, or with none, from its baseline.
// One whose login is refused has run meanwhile, so it is saved again, and stays asleep.
func (h *Host) start(l *live, why occasion, asked time.Time) error {
	refusal, err := h.startMachine(l, why, asked)
	if err != nil {
		return err
	}
	if refusal != nil && h.hibernate(l, "its login could not be vouched for", func(record *core.Sandbox) {
		if record.Lifecycle.TTLApplies() && why != waking {
			record.ExpiresAt = now().Add(record.Lifecycle.EffectiveTTL())
		}
	}) == nil {
		return refusal
	}
	if l.run != nil {
		l.setOpen(true)
		h.watchLogin(l)
	}
	return refusal
}

func (h *Host) startMachine(l *live, why occasion, asked time.Time) (refusal, err error) {
	before := l.record
	defer func() {
		if err != nil {
			err = errors.Join(err, h.dropMachine(l, err))
		}
		// beginStart may have changed the record.
		if err != nil && (before.Saved != l.record.Saved || before.IsPaused() != l.record.IsPaused()) {
			h.note(l, before)
		}
	}()
	candidates, generation, err := h.candidates(l)
	err = cmp.Or(err, h.mayHold(before))
	if err == nil && l.turn == nil {
		l.turn, err = h.awaitProfile(l)
	}
	if err == nil && l.claim == nil {
		l.claim, err = h.admit(l.ctx, before, candidates[0])
	}
	if err != nil {
		return nil, err
	}
	if l.spare != nil {
		if launched, ok := h.handOut(l, why); ok {
			return h.announce(l.ctx, l, launched, describeStart(before, launched), asked, nil)
		}
	}
	release, err := h.startSlots.take(l.ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	// A guest that takes its time, with its hooks or on purpose, holds up only itself.
	defer time.AfterFunc(startTurn, release).Stop()
	ctx, stop, err := h.beginStart(l)
	if err != nil {
		return nil, err
	}
	defer stop()
	rules, err := h.watchEgress(ctx, l)
	if err != nil {
		return nil, err
	}
	var damaged []string
	var firstDamage error
	for _, from := range candidates {
		if len(damaged) > 0 || !before.Saved {
			why = recovering
		}
		launched, err := h.launch(ctx, before, rules, generation, from, why)
		if _, isDamage := errors.AsType[*snapshot.DamageError](err); isDamage && h.discardCopy(from) {
			launched, err = h.launch(ctx, before, rules, generation, from, why)
		}
		if err == nil {
			release()
			return h.announce(ctx, l, launched, describeStart(before, launched), asked, damaged)
		}
		if _, isDamage := errors.AsType[*snapshot.DamageError](err); !isDamage {
			return nil, err
		}
		err = explainDamage(from.ID, err)
		damaged, firstDamage = append(damaged, from.ID), cmp.Or(firstDamage, err)
		h.note(l, l.record, core.Event{Time: now(), Type: core.EventDamaged, Reason: err.Error(), SnapshotID: from.ID})
	}
	if before.Status == core.Creating {
		return nil, firstDamage
	}
	return nil, fmt.Errorf("%w, and sandbox %s has no older save point that is whole; put the file back, or reset the sandbox", firstDamage, l.id)
}

// awaitProfile waits until the sandbox's profile lets it run. A recovery waits only as long as the sandbox may live.
func (h *Host) awaitProfile(l *live) (release func(), err error) {
	if !l.reviving || l.record.ExpiresAt.IsZero() {
		return h.takeTurn(l.ctx, l.record)
	}
	tooLate := core.Errorf(core.CodeProfileBusy, "sandbox %s ran out of time while it waited for its profile", l.id)
	ctx, cancel := context.WithDeadlineCause(l.ctx, l.record.ExpiresAt, tooLate)
	defer cancel()
	return h.takeTurn(ctx, l.record)
}

// beginStart returns the context for a launch. A guest acts before its start is
// recorded, so one that has a past must not be dropped and replayed unnoticed: a
// server's stop lets it finish and saves it, and after a crash it counts as recovered.
func (h *Host) beginStart(l *live) (context.Context, func(), error) {
	record := l.record
	if record.Status == core.Creating {
		return l.ctx, func() {}, nil
	}
	// In a fleet, this also shows that it is still this host's.
	if record.Saved || record.IsPaused() || h.Fleet != nil {
		if record.Saved {
			record.Saved, record.StartedAt, record.StoppedAt = false, now(), time.Time{}
		}
		if record.IsPaused() {
			record.ExpiresAt = time.Time{} // that was the end of its lifetime, had it stayed paused
		}
		record.ComeBackAs = core.Running
		if err := h.commit(l, store.Change{Sandbox: record, Starting: true}); err != nil {
			return nil, nil, err
		}
	}
	ctx, stop := l.unlessEnding()
	return ctx, stop, nil
}

// candidates returns what the sandbox could start from, newest first. One with no id is its generation.
func (h *Host) candidates(l *live) (points []core.Snapshot, generation template.Lease, err error) {
	if generation, err = h.Templates.Held(l.ctx, l.record.GenerationID); err != nil {
		return nil, generation, fmt.Errorf("open the sandbox's template: %w", err)
	}
	if l.record.Status != core.Creating {
		points, err = h.Store.SavePoints(l.ctx, l.id)
	}
	if slices.Reverse(points); len(points) > 0 || err != nil {
		return points, generation, err
	}
	baseline := baselineOf(generation)
	if l.record.BaselineID != "" {
		baseline, err = h.Store.HeldSnapshot(l.ctx, l.record.BaselineID)
	}
	return []core.Snapshot{baseline}, generation, err
}

func baselineOf(generation template.Lease) core.Snapshot {
	return core.Snapshot{Platform: generation.Generation.Platform, AgentToken: generation.Generation.AgentToken}
}

// explainDamage gives damage to a snapshot its code and its name, and leaves other errors alone.
func explainDamage(id string, err error) error {
	if damage, ok := errors.AsType[*snapshot.DamageError](err); ok {
		return core.Errorf(core.CodeSnapshotDamaged, "snapshot %s is damaged: %v", id, damage)
	}
	return err
}

// announce records a start, once its login has been looked at.
func (h *Host) announce(ctx context.Context, l *live, launched launched, event core.Event, asked time.Time, damaged []string) (refusal, err error) {
	h.watch(l, launched.Instance)
	fault.At(fault.Started)
	login, loginEvents, refusal := h.vouch(ctx, l, launched.from)
	record := l.record
	if refusal != nil && record.Status == core.Creating {
		return nil, refusal
	}
	record.Login = login
	record.Status, record.Saved, record.HeadID = core.Running, false, launched.from.ID
	record.ExpiresAt, record.ComeBackAs = time.Time{}, ""
	record.AgentToken, record.Platform, record.Isolation = launched.Agent.Token(), launched.host.Platform, launched.host.Isolation
	record.Cold, record.Pooled, record.StartedAt, record.BootTime = launched.whyCold != "", launched.pooled, event.Time, time.Since(asked)
	if len(damaged) > 0 {
		record.SavedAt = launched.from.CreatedAt
	}
	events := append([]core.Event{event}, loginEvents...)
	if launched.hookFailure != "" {
		events = append(events, core.Event{Time: event.Time, Type: core.EventHookFailed, Reason: launched.hookFailure})
	}
	if err := h.commit(l, store.Change{Sandbox: record, Superseded: damaged, Events: events}); err != nil {
		return nil, err
	}
	l.schedule.revive = time.Time{}
	l.mu.Lock()
	l.lastUsed = time.Now()
	if launched.from.ID != "" {
		l.unwatched++ // it may have come with commands running
	}
	l.mu.Unlock()
	h.Observer.Started(string(launched.why), record.BootTime)
	if !record.Errand {
		h.starts.add(Start{record.Tenant, now(), string(launched.why), record.BootTime})
	}
	if len(damaged) > 0 {
		h.collectSoon()
	}
	return refusal, nil
}

func describeStart(before core.Sandbox, launched launched) core.Event {
	from, why := launched.from, launched.why
	event := core.Event{Time: now(), SnapshotID: from.ID, Type: map[occasion]core.EventType{
		creating: core.EventCreated, forking: core.EventCreated, waking: core.EventWoken, resetting: core.EventReset, recovering: core.EventRecovered,
	}[why]}
	source := "snapshot " + from.ID
	if from.ID == "" {
		source = "template " + before.Template
	} else if from.Kind == core.SavePoint {
		source = "save point " + from.ID
	}
	if from.Host != before.Host && from.ID != "" && from.Host != "" {
		source += " of host " + from.Host
	}
	event.Reason = "it was restored from " + source
	if launched.whyCold != "" {
		event.Reason = fmt.Sprintf("it was booted from the disk of %s, with its saved cookies and without its memory, because %s", source, launched.whyCold)
	}
	if why == recovering {
		since := cmp.Or(from.CreatedAt, before.CreatedAt)
		// Time asleep is not lost: the machine that crashed had started from this very state.
		if from.ID == before.HeadID && before.StartedAt.After(since) {
			since = before.StartedAt
		}
		event.Lost = max(cmp.Or(before.StoppedAt, event.Time).Sub(since), time.Millisecond)
		event.Reason += fmt.Sprintf("; up to %.1f seconds of its life were lost", event.Lost.Seconds())
	}
	return event
}

// wake starts a sandbox if it is hibernated, and refuses a paused one.
// Those who asked before a wake failed share that failure.
func (h *Host) wake(l *live, asked time.Time) error {
	if l.record.IsPaused() {
		return errPaused(l.id)
	}
	if l.record.Status != core.Hibernated {
		return nil
	}
	if l.failedWake.at.After(asked) {
		return l.failedWake.err
	}
	err := h.start(l, waking, asked)
	if err != nil {
		l.failedWake.at, l.failedWake.err = time.Now(), err
	}
	return err
}

// Wake returns when a sandbox can run a command.
func (h *Host) Wake(ctx context.Context, tenant, id string) error {
	session, err := h.Use(ctx, tenant, id)
	if err == nil {
		session.Close()
	}
	return err
}
