package mcp

import (
	"context"
	"time"

	"cubby/client"
	"cubby/internal/cli/approval"
	"cubby/internal/cli/writereport"
	"cubby/internal/core"
	"cubby/internal/sys/syncx"
)

// recordTimeout limits the reading of the record, which must not hold up a result that is ready.
const recordTimeout = 5 * time.Second

// toldWrites marks the entries of a sandbox's record that the model has been told of.
type toldWrites struct {
	// upTo is a number up to which it has been told of every entry.
	upTo int64
	// beyond has the later entries that it has been told of. They follow one that is still held.
	beyond map[int64]bool
}

// takeNew is given the entries after upTo. It returns the settled ones that are new, and counts those that are held.
func (t *toldWrites) takeNew(entries []client.Write) (settled []client.Write, held int) {
	for _, write := range entries {
		if write.Reason == core.HeldReason {
			held++
			continue
		}
		if !t.beyond[write.Number] {
			settled = append(settled, write)
		}
		if held == 0 {
			t.upTo = write.Number
			delete(t.beyond, write.Number)
		} else {
			t.beyond[write.Number] = true
		}
	}
	return settled, held
}

// addWrites tells the model of the sandbox's writes since its last result. It reads the record and not a page's own
// list, which lacks the writes of a command, of a call that failed, and of the time between calls.
func (s *session) addWrites(ctx context.Context, answer *reply) {
	if s.sandbox.ID == "" {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, recordTimeout)
	defer cancel()
	entries, err := s.Client.ListWrites(ctx, s.sandbox.ID, s.told.upTo)
	if err != nil {
		return // the next result has them
	}
	settled, held := s.told.takeNew(entries)
	var tally writereport.Tally
	tally.Add(settled...)
	if tally.Counts != (writereport.Counts{}) {
		answer.say("Writes to sites since your last result, as Cubby's gateway saw them: %v.", tally.Counts)
		answer.writes = append(tally.SentLines(), tally.RefusedLines()...)
	}
	if tally.Refused > 0 {
		answer.say("A refused write never reached its site, whatever the page shows. Do not look for a way round. " +
			"If the task needs it, tell the user: only the operator may apply a remedy.")
	}
	if held > 0 && s.CanAsk {
		answer.say("Writes that wait for a person's approval: %d. Do not repeat them. Call %s.", held, waitTool)
	}
}

// watchApprovals keeps isHeld up to date, and tells the operator of each held request, until stop is called.
func (s *session) watchApprovals(sandboxID string) (stop func()) {
	if !s.CanAsk {
		return func() {}
	}
	announcer := approval.Announcer{Warn: s.Warn}
	stopWatching := approval.Watch(s.ctx, s.Client, sandboxID, func(held []client.Approval) {
		s.isHeld.Store(len(held) > 0)
		announcer.Announce(held)
	})
	return func() {
		stopWatching()
		s.isHeld.Store(false)
	}
}

// awaitDecisions returns when none of the sandbox's requests is held. It gives up before its request is out of time,
// so that it does not stay behind as an unanswered call, in the way of the other tools.
func (s *session) awaitDecisions(ctx context.Context) (*reply, error) {
	deadline := time.Now().Add(s.answerWithin() * 3 / 4)
	for s.sandbox.ID != "" {
		held, err := s.Client.ListSandboxApprovals(ctx, s.sandbox.ID)
		if err != nil {
			return nil, err
		}
		if len(held) == 0 {
			break
		}
		if time.Now().After(deadline) {
			return new(reply).say("Nobody has decided yet. Tell the user, or wait again."), nil
		}
		if err := syncx.Sleep(ctx, approval.PollInterval); err != nil {
			return nil, err
		}
	}
	return new(reply).say("Nothing waits for approval now."), nil
}

// withWorkLimit is like context.WithTimeout, but its clock stops while a request is held, for up to core.MaxAskTime.
// When the time is up, the context's cause is context.DeadlineExceeded.
func (s *session) withWorkLimit(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	const step = 100 * time.Millisecond
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		var waited time.Duration
		for began := time.Now(); time.Since(began) < limit+waited; {
			if syncx.Sleep(ctx, step) != nil {
				return
			}
			if s.isHeld.Load() {
				waited = min(waited+step, core.MaxAskTime)
			}
		}
		cancel(context.DeadlineExceeded)
	}()
	return ctx, func() { cancel(nil) }
}
