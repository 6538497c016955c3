package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"time"

	"cubby/client"
)

//go:embed open_page.py
var openPageScript string

// forkSource is a state in which a browser sandbox is forked.
type forkSource struct {
	name  string
	setUp client.ExecRequest
}

var sources = []forkSource{
	{"has written a file", client.ExecRequest{Cmd: "date > file"}},
	{"has a page open", client.ExecRequest{Cmd: "python3 -", Stdin: openPageScript}},
}

// with calls work on a new browser sandbox in the source's state.
func (s forkSource) with(ctx context.Context, c *client.Client, work func(id string) error) error {
	return withOfflineSandbox(ctx, c, "browser", func(id string) error {
		if _, err := execute(ctx, c, id, s.setUp); err != nil {
			return err
		}
		return work(id)
	})
}

type forkSamples struct{ floor, create, fork, wake, hibernate, size samples }

// benchForks times forks and wakes of two browser sandboxes, alternately with creates.
func benchForks(ctx context.Context, server *testbed, rounds int) error {
	bare, err := openBareVMM(ctx, server)
	if err != nil {
		return err
	}
	var missed []error
	for _, source := range sources {
		var s forkSamples
		err := source.with(ctx, server.Client, func(id string) error {
			for range rounds * createsPerRound / 2 {
				if err := s.measure(ctx, server.Client, bare, id); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
		fmt.Printf("\nA browser sandbox that %s, until the first command returns (medians)\n", source.name)
		s.floor.print("The floor", "s")
		s.create.print("Create", "s")
		s.fork.print("Live fork, with its capture", "s")
		s.wake.print("Wake", "s")
		s.hibernate.print("Hibernate", "s")
		s.size.print("Its save point, with all its layers", "MiB")
		server.plot("Live fork; "+source.name, s.fork)
		server.plot("Wake; "+source.name, s.wake)
		missed = append(missed,
			judgeAtMost("Live fork / floor", s.fork.median()/s.floor.median(), 1.6),
			judgeAtMost("Live fork / create", s.fork.median()/s.create.median(), 1.5),
			judgeAtMost("Wake / floor", s.wake.median()/s.floor.median(), 1.3))
	}
	return errors.Join(missed...)
}

// measure adds one sample of each kind, with the sandbox id as the source.
func (s *forkSamples) measure(ctx context.Context, c *client.Client, bare *bareVMM, id string) error {
	if err := s.timeFork(ctx, c, id); err != nil {
		return err
	}
	if err := s.timeHibernate(ctx, c, id); err != nil {
		return err
	}
	// The baselines are measured while the source is hibernated, so that it uses no processor.
	if err := bare.timeRestore(ctx, &s.floor); err != nil {
		return err
	}
	if err := timeCreate(ctx, c, "browser", &s.create); err != nil {
		return err
	}
	start := time.Now()
	if err := runFirstCommand(ctx, c, id); err != nil {
		return err
	}
	s.wake.addSince(start)
	// A source is seldom forked in the instant of its wake.
	time.Sleep(time.Second)
	return nil
}

func (s *forkSamples) timeFork(ctx context.Context, c *client.Client, id string) error {
	start := time.Now()
	fork, err := c.Fork(ctx, id, client.ForkRequest{})
	if err != nil {
		return err
	}
	err = runFirstCommand(ctx, c, fork.Sandbox.ID)
	s.fork.addSince(start)
	return errors.Join(err, c.DeleteSandbox(ctx, fork.Sandbox.ID))
}

func (s *forkSamples) timeHibernate(ctx context.Context, c *client.Client, id string) error {
	start := time.Now()
	if _, err := c.Hibernate(ctx, id, client.HibernateRequest{}); err != nil {
		return err
	}
	s.hibernate.addSince(start)
	points, err := c.ListSnapshots(ctx, client.SnapshotFilter{SandboxID: id})
	if err != nil {
		return err
	}
	s.size.add(float64(points[len(points)-1].TotalBytes) / mib)
	return nil
}
