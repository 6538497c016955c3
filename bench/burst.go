package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"cubby/client"
)

const burstSize = 8

type burstSamples struct{ creates, forks, capture samples }

// benchBurst compares forks that are asked for at once with as many creates at once.
func benchBurst(ctx context.Context, server *testbed, rounds int) error {
	var missed []error
	for _, source := range sources {
		var s burstSamples
		for range rounds {
			if err := s.measureBursts(ctx, server.Client, source); err != nil {
				return err
			}
			if err := s.measureCapture(ctx, server.Client, source); err != nil {
				return err
			}
		}
		fmt.Printf("\n%d at once, until each has run a command; the source %s (medians)\n", burstSize, source.name)
		s.forks.print("Live forks", "s")
		s.creates.print("Creates", "s")
		s.capture.print("One capture", "s")
		ratio := s.forks.median() / (s.creates.median() + s.capture.median())
		missed = append(missed, judgeAtMost("Forks / creates and one capture", ratio, 1))
	}
	return errors.Join(missed...)
}

func (s *burstSamples) measureBursts(ctx context.Context, c *client.Client, source forkSource) error {
	return source.with(ctx, c, func(id string) error {
		start := time.Now()
		tree, err := c.ForkTree(ctx, id, client.ForkTreeRequest{Count: burstSize})
		if err != nil {
			return err
		}
		if len(tree.Children) < burstSize {
			return errors.New("not all forks started")
		}
		nextFork := func(i int) (client.Sandbox, error) { return tree.Children[i], nil }
		if err := timeBurst(ctx, c, start, &s.forks, nextFork); err != nil {
			return err
		}
		create := func(int) (client.Sandbox, error) { return c.CreateSandbox(ctx, client.CreateRequest{}) }
		return timeBurst(ctx, c, time.Now(), &s.creates, create)
	})
}

// measureCapture uses a new sandbox, since a second capture of the same sandbox has less to store.
func (s *burstSamples) measureCapture(ctx context.Context, c *client.Client, source forkSource) error {
	return source.with(ctx, c, func(id string) error {
		start := time.Now()
		snapshot, err := c.CreateSnapshot(ctx, id, client.SnapshotRequest{})
		if err != nil {
			return err
		}
		s.capture.addSince(start)
		return c.DeleteSnapshot(ctx, snapshot.ID)
	})
}

// timeBurst gets the sandboxes of a burst in parallel, and deletes them once all have run a command.
func timeBurst(
	ctx context.Context, c *client.Client, start time.Time, into *samples, get func(int) (client.Sandbox, error),
) error {
	sandboxes := make([]client.Sandbox, burstSize)
	failures := atOnce(burstSize, func(i int) error {
		sandbox, err := get(i)
		if err != nil {
			return err
		}
		sandboxes[i] = sandbox
		return runFirstCommand(ctx, c, sandbox.ID)
	})
	into.addSince(start)
	return errors.Join(errors.Join(failures...), deleteEach(ctx, c, withoutFailed(sandboxes)))
}
