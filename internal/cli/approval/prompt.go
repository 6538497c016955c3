package approval

import (
	"context"
	"os"
	"slices"

	"cubby/client"
	"cubby/internal/cli/stdio"
	"cubby/internal/sys/syncx"
)

// Prompt asks the user to decide each of a sandbox's held requests, until stop is called. If there is no terminal, or
// the key may not decide, it only announces them.
//
// All that comes from the sandbox must be written to the returned streams, which are paused during a question.
func Prompt(
	ctx context.Context, streams *stdio.Streams, c *client.Client, sandboxID string,
) (forTask *stdio.Streams, stop func()) {
	keyboard := stdio.Terminal(streams.Stdin)
	if keyboard == nil || stdio.Terminal(streams.Stderr) == nil || !mayDecide(ctx, c) {
		return streams, Announce(ctx, streams, c, sandboxID)
	}
	p := &prompter{streams: streams, client: c, keyboard: keyboard, announcer: Announcer{Warn: streams.Warn}}
	paused := *streams
	paused.Stdout = pausableStream{&p.output, streams.Stdout}
	paused.Stderr = pausableStream{&p.output, streams.Stderr}
	stopWatching := Watch(ctx, c, sandboxID, func(held []client.Approval) { p.update(ctx, held) })
	return &paused, func() {
		stopWatching()
		p.endQuestion()
	}
}

func mayDecide(ctx context.Context, c *client.Client) bool {
	key, err := c.Me(ctx)
	return err == nil && key.Role != client.AgentRole
}

// prompter asks one question at a time.
type prompter struct {
	streams   *stdio.Streams
	client    *client.Client
	keyboard  *os.File
	output    pausableOutput
	announcer Announcer

	// asked has the held requests that have had their question. The last may still be on the screen.
	asked []client.Approval
	// current is nil between questions.
	current *openQuestion
}

type openQuestion struct {
	id    string
	ended chan struct{}
	stop  func()
}

// update takes all the held requests. It ends a question that is out of date, and begins the next.
func (p *prompter) update(ctx context.Context, held []client.Approval) {
	if p.current != nil && !p.current.hasEnded() && contains(held, p.current.id) {
		return
	}
	p.endQuestion()
	if stdio.IsBackgroundJob(p.keyboard) {
		p.announcer.Announce(held)
		return
	}
	p.asked = slices.DeleteFunc(p.asked, func(request client.Approval) bool { return !contains(held, request.ID) })
	next := slices.IndexFunc(held, func(request client.Approval) bool { return !contains(p.asked, request.ID) })
	if next < 0 {
		return
	}
	p.asked = append(p.asked, held[next])
	ended := make(chan struct{})
	stop := syncx.InBackground(ctx, func(ctx context.Context) {
		defer close(ended)
		p.ask(ctx, held[next])
	})
	p.current = &openQuestion{id: held[next].ID, ended: ended, stop: stop}
}

func (p *prompter) endQuestion() {
	if p.current != nil {
		p.current.stop()
		p.current = nil
	}
}

func (q *openQuestion) hasEnded() bool {
	select {
	case <-q.ended:
		return true
	default:
		return false
	}
}
