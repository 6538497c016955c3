package main

import (
	"context"
	"errors"
	"fmt"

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
