package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"cubby/client"
)

// firstCommand is the command whose return ends each measurement of a start.
const firstCommand = "true"

// withSandbox creates a sandbox, calls work, and deletes the sandbox.
func withSandbox(
	ctx context.Context, c *client.Client, request client.CreateRequest, work func(client.Sandbox) error,
) error {
	made, err := c.CreateSandbox(ctx, request)
	if err != nil {
		return err
	}
	err = work(made)
	// An interrupted run must leave no sandbox in a kept folder.
	return errors.Join(err, c.DeleteSandbox(context.WithoutCancel(ctx), made.ID))
}

// withOfflineSandbox is withSandbox for a sandbox that may reach no host.
func withOfflineSandbox(ctx context.Context, c *client.Client, template string, work func(id string) error) error {
	return withSandbox(ctx, c, offlineRequest(template), func(made client.Sandbox) error { return work(made.ID) })
}

func offlineRequest(template string) client.CreateRequest {
	return client.CreateRequest{Template: template, TTLSeconds: 3600, Network: &client.Network{Allow: []string{}}}
}

// execute runs a command that must exit with 0, and returns its standard output.
func execute(ctx context.Context, c *client.Client, id string, request client.ExecRequest) (string, error) {
	result, err := c.Exec(ctx, id, request)
	if err != nil {
		return "", err
	}
	if result.ExitCode != 0 {
		return "", fmt.Errorf("%s ended with exit code %d: %s", request.Cmd, result.ExitCode, result.Stderr)
	}
	return result.Stdout, nil
}

func runFirstCommand(ctx context.Context, c *client.Client, id string) error {
	_, err := execute(ctx, c, id, client.ExecRequest{Cmd: firstCommand})
	return err
}

// buildTemplate returns when the template is ready.
func buildTemplate(ctx context.Context, c *client.Client, spec client.TemplateSpec) error {
	started, err := c.BuildTemplate(ctx, client.BuildRequest{Spec: spec})
	if err != nil {
		return err
	}
	_, err = c.FollowBuild(ctx, started.ID, func(client.BuildLine) error { return nil })
	return err
}

func hostCapacity(ctx context.Context, c *client.Client) (client.Capacity, error) {
	hosts, err := c.ListHosts(ctx)
	if err != nil {
		return client.Capacity{}, err
	}
	return *hosts[0].Capacity, nil
}

// atOnce calls work that many times in parallel, and returns the failures.
func atOnce(count int, work func(i int) error) (failures []error) {
	results := make([]error, count)
	var workers sync.WaitGroup
	for i := range results {
		workers.Go(func() { results[i] = work(i) })
	}
	workers.Wait()
	return slices.DeleteFunc(results, func(err error) bool { return err == nil })
}

func createAtOnce(
	ctx context.Context, c *client.Client, request client.CreateRequest, count int,
) (made []client.Sandbox, refusals []error) {
	made = make([]client.Sandbox, count)
	refusals = atOnce(count, func(i int) (err error) {
		made[i], err = c.CreateSandbox(ctx, request)
		return err
	})
	return withoutFailed(made), refusals
}

// withoutFailed drops the zero values that failed creates have left.
func withoutFailed(sandboxes []client.Sandbox) []client.Sandbox {
	return slices.DeleteFunc(sandboxes, func(s client.Sandbox) bool { return s.ID == "" })
}

func deleteEach(ctx context.Context, c *client.Client, sandboxes []client.Sandbox) (err error) {
	for _, sandbox := range sandboxes {
		err = errors.Join(err, c.DeleteSandbox(ctx, sandbox.ID))
	}
	return err
}
