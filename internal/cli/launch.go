package cli

import (
	"context"
	"fmt"
	"sync"
	"time"

	"cubby/client"
	"cubby/internal/cli/printable"
	"cubby/internal/core"
)

const (
	// createGrace is how long an interrupted create may go on, so that its sandbox is known and can be destroyed.
	createGrace  = 5 * time.Second
	cleanUpLimit = 15 * time.Second
	// cleanStopLimit is for a sandbox with a volume, whose browser is first stopped cleanly: up to 90 seconds in emulation.
	cleanStopLimit = 2 * time.Minute
)

// launch makes a sandbox, preparing its template in plain view if need be.
func (a *app) launch(ctx context.Context, c *client.Client, req client.CreateRequest) (client.Sandbox, error) {
	profile, err := a.prepareFor(ctx, c, req)
	if err != nil {
		return client.Sandbox{}, err
	}
	stopWatching := a.watchForCodes(ctx, c, profileOfRequest(req))
	defer stopWatching()
	sandbox, err := a.create(ctx, c, req)
	if err == nil {
		a.noteLearntHosts(ctx, c, profile)
	}
	return sandbox, err
}

// prepareFor returns the request's profile, if it has one.
func (a *app) prepareFor(ctx context.Context, c *client.Client, req client.CreateRequest) (client.Profile, error) {
	switch {
	case req.Profile != "":
		profile, err := a.prepareProfile(ctx, c, req.Profile, req.RequireIsolation)
		if err == nil && willLogIn(profile) {
			a.noteLogin(req.Profile)
		}
		return profile, err
	case req.FromSnapshot == "":
		return client.Profile{}, a.prepareUnlessReady(ctx, c, req.Template, req.RequireIsolation)
	}
	return client.Profile{}, nil
}

// create makes a sandbox. If ctx ends meanwhile it leaves none behind, as far as it can tell.
func (a *app) create(ctx context.Context, c *client.Client, req client.CreateRequest) (client.Sandbox, error) {
	patient, cancel := afterInterruption(ctx, createGrace)
	defer cancel()
	sandbox, err := c.CreateSandbox(patient, req)
	if err != nil {
		return client.Sandbox{}, err
	}
	return sandbox, a.welcome(ctx, c, sandbox)
}

// welcome reports new sandboxes, or destroys them if ctx ended while they were being made.
func (a *app) welcome(ctx context.Context, c *client.Client, made ...client.Sandbox) error {
	if ctx.Err() != nil {
		a.destroy(ctx, c, made...)
		return ctx.Err()
	}
	for _, sandbox := range made {
		a.describe(sandbox)
	}
	return nil
}

func (a *app) describe(sandbox client.Sandbox) {
	caveat := ""
	if sandbox.Isolation == "emulated" {
		caveat = " (warning: not a security boundary)"
	}
	login := ""
	if sandbox.Login != "" {
		login = ", login " + sandbox.Login
	}
	a.note("sandbox %s, isolation %s%s, booted in %s%s", sandbox.ID, sandbox.Isolation, caveat, formatMS(sandbox.BootMS), login)
	if sandbox.RecordingID != "" {
		a.note("recording; to see it: cubby open %s", sandbox.RecordingID)
	}
}

// handOver prints the ids of new sandboxes, or the reply that holds them.
func (a *app) handOver(ctx context.Context, c *client.Client, asJSON bool, reply any, made ...client.Sandbox) (err error) {
	if asJSON {
		err = a.printJSON(reply, "  ")
	} else {
		var ids []string
		for _, sandbox := range made {
			ids = append(ids, sandbox.ID)
		}
		err = a.printLines(ids)
	}
	if err != nil {
		a.destroy(ctx, c, made...) // no one has learned their ids
	}
	return err
}

func (a *app) prepareUnlessReady(ctx context.Context, c *client.Client, name, requiredIsolation string) error {
	template, err := c.GetTemplate(ctx, name)
	if err != nil || template.Status == "ready" {
		return err
	}
	if err := checkIsolation(ctx, c, requiredIsolation); err != nil {
		return err
	}
	return a.prepare(ctx, c, name)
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
	if have := core.Isolation(host.Isolation); err == nil && have.AtLeast(core.Emulated) && !have.AtLeast(core.Isolation(required)) {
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

// destroy deletes sandboxes even though ctx may have ended. It does all at once, since no signal can cut it short.
func (a *app) destroy(ctx context.Context, c *client.Client, sandboxes ...client.Sandbox) {
	var deletions sync.WaitGroup
	failures := make([]error, len(sandboxes))
	for i, sandbox := range sandboxes {
		limit := cleanUpLimit
		if len(sandbox.Volumes) > 0 {
			limit = cleanStopLimit
			a.note("stopping the sandbox %s cleanly, for its volumes' sake", sandbox.ID)
		}
		deletions.Go(func() {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), limit)
			defer cancel()
			failures[i] = c.DeleteSandbox(ctx, sandbox.ID)
		})
	}
	deletions.Wait()
	for i, err := range failures {
		if err != nil && client.ErrorCode(err) != client.CodeNotFound {
			a.warn("could not destroy the sandbox %s, which is left to expire: %v", sandboxes[i].ID, err)
		}
	}
}
