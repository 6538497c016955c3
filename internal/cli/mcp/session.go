package mcp

import (
	"context"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"cubby/client"
)

// callLimit ends a call, such as for a download, that a page would keep going for ever.
const callLimit = 15 * time.Minute

// toolCall is the work of one call of a tool.
type toolCall func(context.Context) (*reply, error)

// session is one model's use of one sandbox at a time.
type session struct {
	Config
	// ctx ends with the session, and takes its calls with it.
	ctx context.Context
	// end stops the calls, and returns when the sandbox is gone. It can be repeated.
	end func()

	// turn is held by the one call that runs. It guards what follows.
	turn chan struct{}
	// sandbox has no ID until it is first needed.
	sandbox       client.Sandbox
	stopKeepAlive func()
	// saved has the local paths of this sandbox's downloads, by id.
	saved      map[string]string
	savedBytes int64
}

func newSession(ctx context.Context, config Config) *session {
	ctx, cancel := context.WithCancel(ctx)
	s := &session{Config: config, ctx: ctx, turn: make(chan struct{}, 1)}
	s.end = sync.OnceFunc(func() {
		cancel()
		s.turn <- struct{}{} // for good
		s.discard()
	})
	return s
}

// runCall runs one call, and puts its failure into words for the model.
func (s *session) runCall(ctx context.Context, work func(context.Context) (*reply, error)) *sdk.CallToolResult {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.ctx, cancel)()
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return s.explain(ctx.Err()).result(true)
	}
	answer, err := work(ctx)
	if err == nil {
		return answer.result(false)
	}
	if isGone(err) {
		s.discard() // one that has failed stays until it is deleted
	}
	return s.explain(err).result(true)
}

// inSandbox makes the sandbox if there is none, and then works in it.
func (s *session) inSandbox(ctx context.Context, work func(context.Context) (*reply, error)) (*reply, error) {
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

// keepAlive restarts the TTL for as long as this process wants the sandbox, so that only its death lets that run out.
func (s *session) keepAlive(sandbox client.Sandbox) (stop func()) {
	ctx, cancel := context.WithCancel(s.ctx)
	interval := max(time.Duration(sandbox.TTLSeconds)*time.Second/5, 100*time.Millisecond)
	var keeping sync.WaitGroup
	keeping.Go(func() {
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
			// Any other failure may pass. This one is for the next call to meet, and to report.
			if cancel(); isGone(err) {
				return
			}
		}
	})
	return func() {
		cancel()
		keeping.Wait()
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
