package mcp

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"cubby/client"
	"cubby/internal/sys/syncx"
)

// callLimit ends a call that a page could prolong for ever, such as an endless download.
const callLimit = 15 * time.Minute

// session is one model's use of one sandbox at a time.
type session struct {
	Config
	// ctx ends with the session, and cancels its calls.
	ctx context.Context
	// end cancels the calls, and returns when the sandbox is gone. It is safe to call more than once.
	end func()

	// isHeld is set while a request of the sandbox waits for a person.
	isHeld atomic.Bool

	// callLock lets one request be answered at a time. It guards the fields below.
	callLock syncx.Semaphore
	// unanswered is the call whose result the model does not have yet. Until it is done, it owns the fields below.
	unanswered *runningCall
	// sandbox has no ID until it is first needed.
	sandbox       client.Sandbox
	stopKeepAlive func()
	stopWatching  func()
	told          toldWrites
	seen          seenSnapshot
	// saved has the local paths of this sandbox's downloads, by id.
	saved      map[string]string
	savedBytes int64
}

func newSession(ctx context.Context, config Config) *session {
	ctx, cancel := context.WithCancel(ctx)
	s := &session{Config: config, ctx: ctx, callLock: syncx.NewSemaphore(1)}
	s.end = sync.OnceFunc(func() {
		cancel()
		// This cannot fail, and the lock is never released, so no call runs afterwards.
		_, _ = s.callLock.Acquire(context.WithoutCancel(ctx))
		s.abandonCall()
		s.discard()
	})
	return s
}

// inSandbox creates the sandbox if there is none, and then runs work in it.
func (s *session) inSandbox(ctx context.Context, work toolCall) (answer *reply, err error) {
	if s.sandbox.ID == "" {
		sandbox, err := s.Launch(ctx)
		if err != nil {
			return nil, launchError{err}
		}
		s.sandbox, s.saved, s.stopKeepAlive = sandbox, map[string]string{}, s.keepAlive(sandbox)
		s.told, s.stopWatching = toldWrites{beyond: map[int64]bool{}}, s.watchApprovals(sandbox.ID)
	}
	ctx, cancel := s.withWorkLimit(ctx, callLimit)
	defer cancel()
	if s.CheckShell == nil {
		answer, err = s.guardDevTools(ctx, work)
	} else {
		answer, err = work(ctx)
	}
	if err != nil && ctx.Err() != nil {
		return nil, whyEnded(ctx)
	}
	return answer, err
}

// whyEnded tells a limit that has run out from a cancellation, for a context of withWorkLimit that has ended.
func whyEnded(ctx context.Context) error {
	if errors.Is(context.Cause(ctx), context.DeadlineExceeded) {
		return context.DeadlineExceeded
	}
	return ctx.Err()
}

// keepAlive restarts the sandbox's TTL until stop is called, so that the TTL runs out only if this process dies.
func (s *session) keepAlive(sandbox client.Sandbox) (stop func()) {
	ctx, cancel := context.WithCancel(s.ctx)
	interval := max(time.Duration(sandbox.TTLSeconds)*time.Second/5, 100*time.Millisecond)
	var running sync.WaitGroup
	running.Go(func() {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
			}
			attempt, cancel := context.WithTimeout(ctx, 2*interval)
			_, err := s.Client.ChangeLifecycle(attempt, sandbox.ID, client.LifecycleChange{})
			cancel()
			// Other failures may be temporary. The next tool call reports a sandbox that is gone.
			if isGone(err) {
				return
			}
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}

func (s *session) discard() {
	if s.sandbox.ID != "" {
		s.stopKeepAlive()
		s.stopWatching()
		s.Destroy(s.ctx, s.sandbox)
		s.sandbox = client.Sandbox{}
		s.forgetSnapshot()
	}
}

func (s *session) restart(context.Context, request) *sdk.CallToolResult {
	s.abandonCall()
	s.discard()
	return new(reply).say("The sandbox is destroyed. The next call starts a fresh one; begin with open.").result(false)
}
