package cli

import (
	"context"
	"fmt"
	"time"

	"cubby/client"
	"cubby/internal/cli/printable"
	"cubby/internal/sandbox"
)

const (
	// createGrace is how long an interrupted create may go on, so that its sandbox is known and can be destroyed.
	createGrace  = 5 * time.Second
	cleanUpLimit = 15 * time.Second
)

// launch makes a sandbox, preparing its template in plain view if need be. If
// ctx ends meanwhile it leaves none behind, as far as it can tell.
func (a *app) launch(ctx context.Context, c *client.Client, req client.CreateRequest) (client.Sandbox, error) {
	template, err := c.GetTemplate(ctx, req.Template)
	if err == nil && template.Status != "ready" {
		if err = checkIsolation(ctx, c, req.RequireIsolation); err == nil {
			err = a.prepare(ctx, c, req.Template)
		}
	}
	if err != nil {
		return client.Sandbox{}, err
	}
	patient, cancel := afterInterruption(ctx, createGrace)
	defer cancel()
	sandbox, err := c.CreateSandbox(patient, req)
	if err != nil {
		return client.Sandbox{}, err
	}
	if ctx.Err() != nil {
		a.destroy(ctx, c, sandbox.ID)
		return client.Sandbox{}, ctx.Err()
	}
	caveat := ""
	if sandbox.Isolation == "emulated" {
		caveat = " (warning: not a security boundary)"
	}
	a.note("sandbox %s, isolation %s%s, booted in %s", sandbox.ID, sandbox.Isolation, caveat, formatMS(sandbox.BootMS))
	return sandbox, nil
}

// checkIsolation spares the user a build of minutes that would end in a refusal.
func checkIsolation(ctx context.Context, c *client.Client, required string) error {
	if required == "" {
		return nil
	}
	host, err := c.GetHost(ctx)
	if client.ErrorCode(err) == client.CodeNotReady {
		return nil // the host cannot be probed before its first image is built
	}
	// An isolation that this build does not know is left for the server to judge.
	if have := sandbox.Isolation(host.Isolation); err == nil && have.AtLeast(sandbox.Emulated) && !have.AtLeast(sandbox.Isolation(required)) {
		return fmt.Errorf("%s isolation is required, but the server has only %s; `cubby doctor` there says why", required, host.Isolation)
	}
	return err
}

func (a *app) prepare(ctx context.Context, c *client.Client, template string) error {
	build, err := c.PrepareTemplate(ctx, template)
	if err != nil || build.Status == "done" {
		return err
	}
	a.note("preparing the template %s; the first time takes minutes", template)
	return a.watchBuild(ctx, c, build)
}

func (a *app) watchBuild(ctx context.Context, c *client.Client, build client.Build) error {
	_, err := c.FollowBuild(ctx, build.ID, func(logged client.BuildLine) error {
		if a.quiet {
			return nil
		}
		_, err := fmt.Fprintln(a.stderr, "  "+printable.Line(logged.Line))
		return err
	})
	if ctx.Err() != nil {
		a.note("the build goes on; to watch it: cubby template logs --follow %s", build.ID)
	}
	return err
}

// destroy deletes a sandbox even though ctx may have ended.
func (a *app) destroy(ctx context.Context, c *client.Client, sandboxID string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpLimit)
	defer cancel()
	if err := c.DeleteSandbox(ctx, sandboxID); err != nil && client.ErrorCode(err) != client.CodeNotFound {
		a.warn("could not destroy the sandbox %s, which is left to expire: %v", sandboxID, err)
	}
}
