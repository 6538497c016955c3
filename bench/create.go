package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"cubby/client"
	"cubby/internal/fixture"
)

const (
	createsPerRound = 8
	firstCommand    = "true"
)

// benchCreate times each way to a first command's return. They take turns, so that drift touches all alike.
func benchCreate(ctx context.Context, server *fixture.Server, rounds int) error {
	bare, err := openBare(ctx, server)
	if err != nil {
		return err
	}
	var cold, floor, create samples
	for range rounds {
		if err := bare.coldBoot(ctx, &cold); err != nil {
			return err
		}
		for range createsPerRound {
			if err := errors.Join(bare.restore(ctx, &floor), createOverAPI(ctx, server.Client, &create)); err != nil {
				return err
			}
		}
	}
	fmt.Println("\nUntil the first command returns (medians)")
	cold.print("Cold boot, until Chromium answers", "s")
	floor.print("Bare VMM restore of the same snapshot", "s")
	create.print("Create, through the API", "s")
	host, err := server.Client.GetHost(ctx)
	// The goal is about sparing a kernel's boot, which gVisor hardly has.
	if faster := cold.median() / create.median(); err == nil && host.Capabilities.Linux {
		err = judge("Cold boot / create", faster, "at least 30", faster >= 30)
	}
	return errors.Join(err, judgeAtMost("Create / bare restore", create.median()/floor.median(), 1.5))
}

func createOverAPI(ctx context.Context, c *client.Client, into *samples) error {
	start := time.Now()
	return inSandbox(ctx, c, "browser", func(id string) error {
		_, err := execute(ctx, c, id, client.ExecRequest{Cmd: firstCommand})
		into.addSince(start)
		return err
	})
}

func inSandbox(ctx context.Context, c *client.Client, template string, work func(id string) error) error {
	sandbox, err := c.CreateSandbox(ctx, client.CreateRequest{Template: template, TTLSeconds: 3600, Network: &client.Network{Allow: []string{}}})
	if err != nil {
		return err
	}
	return errors.Join(work(sandbox.ID), c.DeleteSandbox(ctx, sandbox.ID))
}

func execute(ctx context.Context, c *client.Client, id string, request client.ExecRequest) (string, error) {
	result, err := c.Exec(ctx, id, request)
	if err == nil && result.ExitCode != 0 {
		err = fmt.Errorf("%s ended with exit code %d: %s", request.Cmd, result.ExitCode, result.Stderr)
	}
	return result.Stdout, err
}

func build(ctx context.Context, c *client.Client, spec client.TemplateSpec) error {
	started, err := c.BuildTemplate(ctx, client.BuildRequest{Spec: spec})
	if err == nil {
		_, err = c.FollowBuild(ctx, started.ID, func(client.BuildLine) error { return nil })
	}
	return err
}
