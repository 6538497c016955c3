package mcp

import (
	"context"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"cubby/client"
	"cubby/internal/sys/syncx"
)

// callLimit ends a call that a page could prolong for ever, such as an endless download.
const callLimit = 15 * time.Minute

// toolCall is the work of one call of a tool.
type toolCall func(context.Context) (*reply, error)

// session is one model's use of one sandbox at a time.
type session struct {
	Config
	// ctx ends with the session, and cancels its calls.
	ctx context.Context
	// end cancels the calls, and returns when the sandbox is gone. It is safe to call more than once.
	end func()

	// callLock lets one call run at a time. It guards the fields below.
	callLock syncx.Semaphore
	// sandbox has no ID until it is first needed.
	sandbox       client.Sandbox
	stopKeepAlive func()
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
		s.discard()
	})
	return s
}

// runCall runs one call, and puts its failure into words for the model.
func (s *session) runCall(ctx context.Context, work toolCall) *sdk.CallToolResult {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.ctx, cancel)()
	unlock, err := s.callLock.Acquire(ctx)
	if err != nil {
		return s.explain(err).result(true)
	}
	defer unlock()
	answer, err := work(ctx)
	if err == nil {
		return answer.result(false)
	}
	if isGone(err) {
		s.discard() // a failed sandbox stays listed until it is deleted
	}
	return s.explain(err).result(true)
}

// inSandbox creates the sandbox if there is none, and then runs work in it.
func (s *session) inSandbox(ctx context.Context, work toolCall) (*reply, error) {
	if s.sandbox.ID == "" {
		sandbox, err := s.Launch(ctx)
		if err != nil {
			return nil, launchError{err}
		}
		s.sandbox, s.saved, s.stopKeepAlive = sandbox, map[string]string{}, s.keepAlive(sandbox)
	}
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	if s.CheckShell == nil {
		return s.guardDevTools(ctx, work)
	}
	return work(ctx)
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
		s.Destroy(s.ctx, s.sandbox)
		s.sandbox = client.Sandbox{}
	}
}

func (s *session) restart(context.Context) (*reply, error) {
	s.discard()
	return new(reply).say("The sandbox is destroyed. The next call starts a fresh one; begin with open."), nil
}
