// Package approval tells the user of the requests that a sandbox's write rules hold, and asks for decisions.
package approval

import (
	"context"
	"slices"
	"time"

	"cubby/client"
	"cubby/internal/cli/stdio"
	"cubby/internal/sys/syncx"
)

// PollInterval is how often a watch asks the server which requests are held.
const PollInterval = 500 * time.Millisecond

// Watch calls seen with a sandbox's held requests, oldest first, after each poll until stop is called.
func Watch(ctx context.Context, c *client.Client, sandboxID string, seen func([]client.Approval)) (stop func()) {
	return syncx.InBackground(ctx, func(ctx context.Context) {
		for syncx.Sleep(ctx, PollInterval) == nil {
			// If the server is down, the command's own request reports that.
			if held, err := c.ListSandboxApprovals(ctx, sandboxID); err == nil {
				seen(held)
			}
		}
	})
}

// Announce says on standard error that a request waits, once for each of a sandbox's, until stop is called.
func Announce(ctx context.Context, streams *stdio.Streams, c *client.Client, sandboxID string) (stop func()) {
	announcer := Announcer{Warn: streams.Warn}
	return Watch(ctx, c, sandboxID, announcer.Announce)
}

// Announcer tells the user how to decide held requests from elsewhere.
type Announcer struct {
	Warn func(format string, args ...any)
	told []client.Approval
}

// Announce takes all of a sandbox's held requests, and reports those that were not in the previous call.
func (a *Announcer) Announce(held []client.Approval) {
	for _, request := range held {
		if !contains(a.told, request.ID) {
			a.Warn("waiting for approval until %s: %s", request.ExpiresAt.Local().Format(time.TimeOnly), Headline(request))
			a.Warn("%s", howToDecide(request.ID))
		}
	}
	a.told = held
}

func howToDecide(id string) string {
	return "to see it: cubby approval get " + id + "; to send it: cubby approval approve " + id
}

func contains(held []client.Approval, id string) bool {
	return slices.ContainsFunc(held, func(request client.Approval) bool { return request.ID == id })
}
