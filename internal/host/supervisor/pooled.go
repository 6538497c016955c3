package supervisor

import (
	"context"
	"time"

	"cubby/internal/host/launch"
)

// handOutTimeout leaves room for the user's hooks.
const handOutTimeout = 2 * time.Minute

// usePooled makes the pool's machine this sandbox's, if the pool gave it a machine.
// If it reports false, a machine has to be restored.
func (s *supervisor) usePooled(reason launch.Reason) (_ launch.Result, ok bool) {
	if s.pooled == nil {
		return launch.Result{}, false
	}
	result, err := s.handOutPooled(reason)
	if err == nil {
		s.pooled = nil
		return result, true
	}
	if s.ctx.Err() == nil {
		s.Logger.Warn("a pooled machine did not go on, so another is restored", "sandbox", s.id, "error", err)
	}
	s.discardPooled()
	s.closeWatch()
	return launch.Result{}, false
}

// handOutPooled gives the pooled machine the sandbox's network, clock, variables and hooks.
func (s *supervisor) handOutPooled(reason launch.Reason) (launch.Result, error) {
	ctx, cancel := context.WithTimeout(s.ctx, handOutTimeout)
	defer cancel()
	if _, err := s.watchRules(ctx); err != nil {
		return launch.Result{}, err
	}
	return s.pooled.HandOut(ctx, s.record, reason)
}

func (s *supervisor) discardPooled() {
	if s.pooled != nil {
		s.pooled.Discard()
		s.pooled = nil
	}
}
