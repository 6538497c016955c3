package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"cubby/client"
)

// benchPool times sandboxes from a pool that has had time to refill.
func benchPool(ctx context.Context, server *testbed, rounds int) error {
	return server.withPool(func() error {
		return server.withProfile(ctx, server.shopOrders(), func(fork client.CreateRequest) error {
			// The pool holds a machine of a profile only after the profile's first use.
			if err := withSandbox(ctx, server.Client, fork, func(client.Sandbox) error { return nil }); err != nil {
				return err
			}
			return comparePooledStarts(ctx, server, fork, rounds)
		})
	})
}

// withPool calls work while the server keeps one machine for each template and profile.
func (t *testbed) withPool(work func() error) error {
	return t.withFlags([]string{"--pool", "1"}, work)
}

// awaitFullPool waits until the pool has machines of the browser template and of one profile.
func (t *testbed) awaitFullPool(ctx context.Context) error { return t.awaitPool(ctx, 2) }

// awaitPool waits until the pool has at least so many machines, and no machine is being started or removed.
func (t *testbed) awaitPool(ctx context.Context, least int) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	for {
		load, err := hostCapacity(ctx, t.Client)
		if err != nil {
			return fmt.Errorf("wait for the pool: %w", err)
		}
		machines, err := os.ReadDir(t.MachineDir(""))
		if err != nil {
			return fmt.Errorf("wait for the pool: %w", err)
		}
		if load.Pooled >= least && len(machines) == load.Pooled+load.Machines {
			return nil
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// withPooled is withSandbox for a sandbox from a full pool. It tells work when the create began. It returns once
// the pool is full again, so that the refill does not slow down the next measurement.
func (t *testbed) withPooled(
	ctx context.Context, request client.CreateRequest, work func(made client.Sandbox, start time.Time) error,
) error {
	if err := t.awaitFullPool(ctx); err != nil {
		return err
	}
	start := time.Now()
	err := withSandbox(ctx, t.Client, request, func(made client.Sandbox) error {
		if made.BootMode != "pool" {
			return errors.New("a sandbox did not come from the pool")
		}
		return work(made, start)
	})
	if err != nil {
		return err
	}
	return t.awaitFullPool(ctx)
}

// timePooled times a create from the pool, until the first command returns.
func (t *testbed) timePooled(ctx context.Context, request client.CreateRequest, into *samples) error {
	return t.withPooled(ctx, request, func(made client.Sandbox, start time.Time) error {
		err := runFirstCommand(ctx, t.Client, made.ID)
		into.addSince(start)
		return err
	})
}

func comparePooledStarts(ctx context.Context, server *testbed, fork client.CreateRequest, rounds int) error {
	bare, err := openBareVMM(ctx, server)
	if err != nil {
		return err
	}
	var floor, created, forked samples
	for range 3 * rounds {
		if err := server.timePooled(ctx, client.CreateRequest{}, &created); err != nil {
			return err
		}
		if err := server.timePooled(ctx, fork, &forked); err != nil {
			return err
		}
		if err := bare.timeRestore(ctx, &floor); err != nil {
			return err
		}
	}
	fmt.Println("\nFrom the pool, until the first command returns (medians)")
	floor.print("The floor", "s")
	created.print("Create", "s")
	forked.print("A profile's fork", "s")
	server.plot("Create from the pool", created)
	server.plot("Profile fork from the pool", forked)
	return errors.Join(
		judgeAtMost("Pooled create / floor", created.median()/floor.median(), 0.25),
		judgeAtMost("Pooled fork / floor", forked.median()/floor.median(), 0.25))
}
