package supervisor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"cubby/internal/core"
	"cubby/internal/host/launch"
	"cubby/internal/host/snapshots"
	"cubby/internal/host/template"
	"cubby/internal/network/gateway"
	"cubby/internal/storage/store"
	"cubby/internal/sys/fault"
)

// startOptions say why and how a sandbox starts.
type startOptions struct {
	reason launch.Reason
	// askedAt is when the caller asked. The sandbox's boot time is counted from it.
	askedAt time.Time
	// skipLogin hands the sandbox over whatever has become of its login.
	skipLogin bool
	// continuesWork is set for a sandbox that only lost its machine. It runs on even if its login cannot be checked.
	continuesWork bool
	// hadPlace is set for a sandbox that has just given up its machine in order to get another.
	hadPlace bool
}

// started is a machine that runs, and whose start is not stored yet.
type started struct {
	launch.Result
	// damaged has the ids of the newer save points that could not be restored.
	damaged []string
}

// start gives a sandbox a machine: from its newest undamaged save point, or with none, from its baseline.
// A sandbox whose login is refused has run meanwhile, so it is saved again and stays asleep.
func (s *supervisor) start(options startOptions) error {
	if err := s.requireProfileLock(); err != nil {
		return err
	}
	before := s.record
	s.enter(starting)
	loginErr, err := s.startMachine(options)
	if err != nil {
		return s.undoStart(before, err)
	}
	if loginErr != nil {
		saveErr := s.hibernate("its login could not be confirmed", func(record *core.Sandbox) {
			if record.Lifecycle.TTLApplies() && options.reason != launch.Wake {
				record.ExpiresAt = core.ExpiryAfter(record.Lifecycle.EffectiveTTL())
			}
		})
		// A sandbox that could not be saved keeps its machine, since that is all there is of its latest state.
		if saveErr == nil || s.vm == nil {
			return loginErr
		}
	}
	s.enter(serving)
	s.watchForLogout()
	return loginErr
}

// undoStart removes what a failed start has left, and takes back what markStarting stored.
func (s *supervisor) undoStart(before core.Sandbox, cause error) error {
	dropErr := s.dropMachine(cause)
	if before.CleanSinceSnapshot != s.record.CleanSinceSnapshot || before.IsPaused() != s.record.IsPaused() {
		s.commitOrRetry(before)
	}
	return errors.Join(cause, dropErr)
}

// startMachine launches a machine, checks its login and stores the start. With a loginErr, the start has been stored.
func (s *supervisor) startMachine(options startOptions) (loginErr, err error) {
	before := s.record
	sources, generation, err := s.startSources()
	if err != nil {
		return nil, err
	}
	if err := s.Network.CheckCredentials(before); err != nil {
		return nil, err
	}
	if s.claim == nil {
		var returningSince time.Time
		if options.hadPlace || s.registry.displaced.has(s.key) {
			returningSince = options.askedAt
		}
		s.claim, err = s.admit(s.ctx, before, sources[0], returningSince)
		if err != nil {
			return nil, err
		}
	}
	if result, ok := s.usePooled(options.reason); ok {
		return s.commitStart(s.ctx, before, started{Result: result}, options)
	}

	releaseSlot, err := s.registry.startSlots.acquire(s.ctx)
	if err != nil {
		return nil, err
	}
	defer releaseSlot()
	ctx := s.ctx
	if before.Status != core.Creating {
		if err := s.markStarting(); err != nil {
			return nil, err
		}
		// A server that stops now lets the start finish, and then saves the sandbox.
		var stop func()
		ctx, stop = s.outlastStop()
		defer stop()
	}
	rules, err := s.watchRules(ctx)
	if err != nil {
		return nil, err
	}
	request := launch.Request{Record: before, Generation: generation, Rules: rules, Reason: options.reason}
	machine, err := s.launchFirstUndamaged(ctx, request, sources)
	if err != nil {
		return nil, err
	}
	releaseSlot()
	return s.commitStart(ctx, before, machine, options)
}

// startSources returns the snapshots that the sandbox could start from, newest first.
// A snapshot with no id stands for the template's generation.
func (s *supervisor) startSources() ([]core.Snapshot, template.Lease, error) {
	generation, err := s.Templates.OpenGeneration(s.ctx, s.record.GenerationID)
	if err != nil {
		return nil, generation, fmt.Errorf("open the sandbox's template: %w", err)
	}
	if s.record.Status != core.Creating {
		points, err := s.Store.Snapshots.SavePoints(s.ctx, s.id)
		if err != nil {
			return nil, generation, fmt.Errorf("list the sandbox's save points: %w", err)
		}
		if len(points) > 0 {
			slices.Reverse(points)
			return points, generation, nil
		}
	}
	if s.record.BaselineID == "" {
		return []core.Snapshot{launch.Baseline(generation)}, generation, nil
	}
	baseline, err := s.Store.Snapshots.GetIncludingDeleted(s.ctx, s.record.BaselineID)
	if err != nil {
		return nil, generation, fmt.Errorf("read the sandbox's baseline snapshot: %w", err)
	}
	return []core.Snapshot{baseline}, generation, nil
}

// markStarting stores that a sandbox with a past is about to run. A guest acts before its start is stored, so without
// this a crash would replay those acts unnoticed. With it, the next start counts as a recovery.
func (s *supervisor) markStarting() error {
	record := s.record
	// In a fleet the write is always made, because it also proves that the sandbox is still this host's.
	if !record.CleanSinceSnapshot && !record.IsPaused() && record.Host == "" {
		return nil
	}
	if record.CleanSinceSnapshot {
		record.CleanSinceSnapshot = false
		record.StartedAt, record.StoppedAt = core.Now(), time.Time{}
	}
	if record.IsPaused() {
		record.ExpiresAt = time.Time{} // that was the end of its lifetime, had it stayed paused
	}
	record.RecoverTo = core.Running
	return s.commit(store.Change{Sandbox: record, Starting: true})
}

// watchRules returns the network rules for the sandbox's next machine. They follow changes until dropMachine.
func (s *supervisor) watchRules(ctx context.Context) (gateway.Rules, error) {
	var control *gateway.Control
	if s.pooled != nil {
		control = s.pooled.Control
	}
	watch, err := s.Egress.WatchSandbox(ctx, s.record, control)
	if err != nil {
		return nil, err
	}
	s.watch = watch
	return watch, nil
}

// launchFirstUndamaged tries each source in turn. It goes on to the next source only after damage.
func (s *supervisor) launchFirstUndamaged(
	ctx context.Context, request launch.Request, sources []core.Snapshot,
) (started, error) {
	var damaged []string
	var firstDamage error
	for _, source := range sources {
		request.From = source
		if len(damaged) > 0 || !request.Record.CleanSinceSnapshot {
			request.Reason = launch.Recover
		}
		result, err := s.Launcher.Launch(ctx, request)
		if snapshots.IsDamage(err) && s.Fetcher.DiscardSnapshot(source) {
			result, err = s.Launcher.Launch(ctx, request)
		}
		if !snapshots.IsDamage(err) {
			return started{Result: result, damaged: damaged}, err
		}
		err = snapshots.ExplainDamage(source.ID, err)
		if firstDamage == nil {
			firstDamage = err
		}
		damaged = append(damaged, source.ID)
		event := newEvent(core.EventDamaged, err.Error())
		event.SnapshotID = source.ID
		s.commitOrRetry(s.record, event)
	}
	if request.Record.Status == core.Creating {
		return started{}, firstDamage
	}
	return started{}, fmt.Errorf(
		"%w, and sandbox %s has no older save point that is whole; put the file back, or reset the sandbox",
		firstDamage, s.id)
}

// commitStart attaches a machine, checks its login, and stores the sandbox as running.
func (s *supervisor) commitStart(
	ctx context.Context, before core.Sandbox, machine started, options startOptions,
) (loginErr, err error) {
	event := startEvent(before, machine.Result)
	s.attach(machine.Instance)
	fault.At(fault.Started)
	login, loginEvents, loginErr := s.ensureLoggedIn(ctx, machine.From, options)
	if loginErr != nil && s.record.Status == core.Creating {
		return nil, loginErr
	}

	record := runningOn(s.record, machine)
	record.Login = login
	record.StartedAt, record.BootTime = event.Time, time.Since(options.askedAt)
	events := append([]core.Event{event}, loginEvents...)
	if machine.HookFailure != "" {
		events = append(events, core.Event{Time: event.Time, Type: core.EventHookFailed, Reason: machine.HookFailure})
	}
	if err := s.commit(store.Change{Sandbox: record, Superseded: machine.damaged, Events: events}); err != nil {
		return nil, err
	}

	s.schedule.recoverAt = time.Time{}
	s.registry.displaced.remove(s.key)
	s.touch()
	if machine.From.ID != "" {
		s.noteBackgroundCommand(s.vm, false) // the snapshot may have come with commands running
	}
	s.Observer.Started(string(machine.Reason), record.BootTime)
	if !record.ForLogin {
		s.registry.history.add(s.tenant, Start{Time: core.Now(), Reason: machine.Reason, Elapsed: record.BootTime})
	}
	if len(machine.damaged) > 0 {
		s.Collector.CollectSoon()
	}
	return loginErr, nil
}

// runningOn returns a record as it is once the given machine runs.
func runningOn(record core.Sandbox, machine started) core.Sandbox {
	record.Status = core.Running
	record.CleanSinceSnapshot = false
	record.HeadID = machine.From.ID
	record.ExpiresAt = time.Time{}
	record.RecoverTo = ""
	record.AgentToken = machine.Agent.Token()
	record.Platform = machine.Host.Platform
	record.Isolation = machine.Host.Isolation
	record.Cold = machine.WhyCold != ""
	record.Pooled = machine.Pooled
	if len(machine.damaged) > 0 {
		record.SavedAt = machine.From.CreatedAt
	}
	return record
}
