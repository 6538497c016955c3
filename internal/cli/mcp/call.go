package mcp

import (
	"cmp"
	"context"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"cubby/internal/cli/approval"
)

const (
	// defaultAnswerWithin is below the usual one-minute timeout of MCP hosts.
	defaultAnswerWithin = 40 * time.Second
	progressInterval    = 5 * time.Second

	waitTool = "wait_for_approval"
)

// toolCall is the work of one call of a tool.
type toolCall func(context.Context) (*reply, error)

// runningCall is a call's work. It outlives the request that began it, if it has to wait for a person.
type runningCall struct {
	cancel context.CancelFunc
	// done is closed when result is set.
	done   chan struct{}
	result *sdk.CallToolResult
	// hasWaited is set once a request of the sandbox has been held during the call.
	hasWaited bool
}

// request is a model's request, which must be answered before its host gives up.
type request struct {
	*sdk.CallToolRequest
	arrived time.Time
}

// answerer answers a request. It runs under the session's callLock.
type answerer func(context.Context, request) *sdk.CallToolResult

// inTurn answers a request when no other is being answered. The context of answer also ends with the session.
func (s *session) inTurn(ctx context.Context, from *sdk.CallToolRequest, answer answerer) *sdk.CallToolResult {
	asked := request{from, time.Now()}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.ctx, cancel)()
	unlock, err := s.callLock.Acquire(ctx)
	if err != nil {
		return s.explain(err).result(true)
	}
	defer unlock()
	return answer(ctx, asked)
}

// runCall begins a call, and waits for its result. If the request is cancelled, so is the call.
func (s *session) runCall(ctx context.Context, asked request, work toolCall) *sdk.CallToolResult {
	// Even a call that has ended is in the way, since a model that missed its result might repeat its write.
	if s.unanswered != nil {
		return new(reply).say("That was not done, because an earlier call had to wait for a person's approval, "+
			"and you do not have its result. Call %s first.", waitTool).result(true)
	}
	s.unanswered = s.begin(work)
	result := s.awaitResult(ctx, asked)
	if ctx.Err() != nil {
		s.abandonCall()
	}
	return result
}

// begin runs work in the background, and puts its outcome and its writes into words for the model.
func (s *session) begin(work toolCall) *runningCall {
	ctx, cancel := context.WithCancel(s.ctx)
	call := &runningCall{cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(call.done)
		defer cancel()
		answer, err := work(ctx)
		if err != nil {
			answer = s.explain(err)
			s.forgetSnapshot() // a guard may have withheld the snapshot that the work recorded
		}
		s.addWrites(ctx, answer)
		if isGone(err) {
			s.discard() // a failed sandbox stays listed until it is deleted
		}
		call.result = answer.result(err != nil)
	}()
	return call
}

// awaitResult returns the result of the unanswered call. If the call has had to wait for a person, and the request is
// running out of time, it says so instead and leaves the call running.
func (s *session) awaitResult(ctx context.Context, asked request) *sdk.CallToolResult {
	call := s.unanswered
	ticker := time.NewTicker(approval.PollInterval)
	defer ticker.Stop()
	var notified time.Time
	for {
		select {
		case <-call.done:
			s.unanswered = nil
			return call.result
		case <-ctx.Done():
			return s.explain(ctx.Err()).result(true)
		case <-ticker.C:
		}
		isHeld := s.isHeld.Load()
		call.hasWaited = call.hasWaited || isHeld
		if call.hasWaited && time.Since(asked.arrived) >= s.answerWithin() {
			return stillRunning(isHeld).result(false)
		}
		if isHeld && time.Since(notified) >= progressInterval {
			asked.notifyWaiting(ctx)
			notified = time.Now()
		}
	}
}

func (s *session) answerWithin() time.Duration { return cmp.Or(s.AnswerWithin, defaultAnswerWithin) }

func stillRunning(isHeld bool) *reply {
	answer := new(reply)
	if isHeld {
		answer.say("Cubby is holding a write of this sandbox until a person approves it. " +
			"You cannot approve it yourself: tell the user that it waits.")
	} else {
		answer.say("Cubby held a write of this sandbox for a person's approval, and that wait has ended.")
	}
	return answer.say("The call is still running, so do not repeat it. Call %s for its result.", waitTool)
}

// notifyWaiting sends a progress notification, if the request has asked for them.
func (r request) notifyWaiting(ctx context.Context) {
	token := r.Params.GetProgressToken()
	if token == nil {
		return
	}
	// A client that has gone also cancels its request.
	_ = r.Session.NotifyProgress(ctx, &sdk.ProgressNotificationParams{
		ProgressToken: token, Progress: time.Since(r.arrived).Seconds(), Message: "Waiting for a person's approval",
	})
}

// abandonCall cancels the unanswered call, if there is one, and returns when it has ended.
func (s *session) abandonCall() {
	if s.unanswered != nil {
		s.unanswered.cancel()
		<-s.unanswered.done
		s.unanswered = nil
	}
	s.forgetSnapshot() // the model does not get a cancelled call's snapshot
}

// waitForApproval resumes the wait for the unanswered call. With none, it waits for any request that a page or a
// background command has had held. If the request is cancelled, the call goes on.
func (s *session) waitForApproval(ctx context.Context, asked request) *sdk.CallToolResult {
	if s.unanswered == nil {
		s.unanswered = s.begin(s.awaitDecisions)
	}
	return s.awaitResult(ctx, asked)
}
