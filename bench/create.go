package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"cubby/client"
)

const createsPerRound = 8

// benchCreate times each way to a first command's return. The ways alternate, so that drift affects all alike.
func benchCreate(ctx context.Context, server *testbed, rounds int) error {
	bare, err := openBareVMM(ctx, server)
	if err != nil {
		return err
	}
	var cold, floor, create samples
	for range rounds {
		if err := bare.timeColdBoot(ctx, &cold); err != nil {
			return err
		}
		for range createsPerRound {
			if err := bare.timeRestore(ctx, &floor); err != nil {
				return err
			}
			if err := timeCreate(ctx, server.Client, "browser", &create); err != nil {
				return err
			}
		}
	}
	fmt.Println("\nUntil the first command returns (medians)")
	cold.print("Cold boot, until Chromium answers", "s")
	floor.print("The floor: a bare VMM restores the same snapshot", "s")
	create.print("Create, through the API", "s")
	server.plot("Floor", floor)
	server.plot("Create", create)
	var missed error
	// This goal is about avoiding a kernel's boot, which takes almost no time on gVisor.
	if server.host.Capabilities.Linux {
		ratio := cold.median() / create.median()
		missed = judge("Cold boot / create", ratio, "at least 30", ratio >= 30)
	}
	return errors.Join(missed, judgeAtMost("Create / floor", create.median()/floor.median(), 1.2))
}

// benchTail times many creates, one at a time. The spread of the floor shows how much of the tail the host causes.
func benchTail(ctx context.Context, server *testbed, _ int) error {
	const count = 200
	bare, err := openBareVMM(ctx, server)
	if err != nil {
		return err
	}
	var floor, create samples
	for i := range count {
		if err := timeCreate(ctx, server.Client, "browser", &create); err != nil {
			return err
		}
		if i%4 != 0 {
			continue
		}
		if err := bare.timeRestore(ctx, &floor); err != nil {
			return err
		}
	}
	fmt.Println("\nCreates, one at a time")
	create.print("p50", "s")
	floor.print("The floor, between them", "s")
	p99 := create.percentile(99)
	return judgeAtMost(fmt.Sprintf("p99 (%.3f s) / p50", p99), p99/create.median(), 1.5)
}

// timeCreate measures from a create through the API until the sandbox's first command returns.
func timeCreate(ctx context.Context, c *client.Client, template string, into *samples) error {
	start := time.Now()
	return withOfflineSandbox(ctx, c, template, func(id string) error {
		err := runFirstCommand(ctx, c, id)
		into.addSince(start)
		return err
	})
}
