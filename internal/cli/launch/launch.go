// Package launch creates and destroys sandboxes for the CLI's commands.
//
// It shows the progress of slow steps, such as a template's first build, and leaves no sandbox behind when a command
// is interrupted.
package launch

import (
	"context"
	"sync"
	"time"

	"cubby/client"
	"cubby/internal/cli/codeprompt"
	"cubby/internal/cli/interrupt"
	"cubby/internal/cli/readable"
	"cubby/internal/cli/stdio"
)

const (
	// CreateGrace is how long an interrupted create may continue, so that its sandbox is known and can be destroyed.
	CreateGrace = 5 * time.Second
	// CleanupTimeout limits a request that undoes a command's work.
	CleanupTimeout = 15 * time.Second
	// cleanStopTimeout replaces CleanupTimeout for a sandbox with a volume. Its browser is first stopped cleanly,
	// which takes up to 90 seconds in emulation.
	cleanStopTimeout = 2 * time.Minute

	// RunTag is the metadata key by which a command finds a sandbox whose id it never received.
	RunTag = "cubby.run"
)

// Launcher creates and destroys sandboxes on one server, and reports its progress to the user.
type Launcher struct {
	*stdio.Streams
	Client *client.Client
}

// WatchForCodes asks the user for the one-time codes that a profile's login waits for, until stop is called.
func (l Launcher) WatchForCodes(ctx context.Context, lookup codeprompt.Lookup) (stop func()) {
	return codeprompt.Prompter{Streams: l.Streams, Client: l.Client}.Watch(ctx, lookup)
}

// Launch prepares what a request needs, and then creates the sandbox.
func (l Launcher) Launch(ctx context.Context, req client.CreateRequest) (client.Sandbox, error) {
	profile, err := l.Prepare(ctx, req)
	if err != nil {
		return client.Sandbox{}, err
	}
	stopWatching := l.WatchForCodes(ctx, codeprompt.ProfileOfRequest(req))
	defer stopWatching()
	sandbox, err := l.Create(ctx, req)
	if err != nil {
		return sandbox, err
	}
	l.NoteLearntHosts(ctx, profile)
	return sandbox, nil
}

// Create creates a sandbox. If ctx ends meanwhile, it waits a little for the reply and destroys the sandbox.
func (l Launcher) Create(ctx context.Context, req client.CreateRequest) (client.Sandbox, error) {
	createCtx, cancel := interrupt.WithGrace(ctx, CreateGrace)
	defer cancel()
	sandbox, err := l.Client.CreateSandbox(createCtx, req)
	if err != nil {
		return client.Sandbox{}, err
	}
	return sandbox, l.FinishCreate(ctx, sandbox)
}

// FinishCreate describes new sandboxes to the user, or destroys them if ctx ended while they were being created.
func (l Launcher) FinishCreate(ctx context.Context, created ...client.Sandbox) error {
	if ctx.Err() != nil {
		l.Destroy(ctx, created...)
		return ctx.Err()
	}
	for _, sandbox := range created {
		l.Describe(sandbox)
	}
	return nil
}

// Describe notes a new sandbox's id, isolation, boot time and login.
func (l Launcher) Describe(sandbox client.Sandbox) {
	caveat := ""
	if sandbox.Isolation == "emulated" {
		caveat = " (warning: not a security boundary)"
	}
	login := ""
	if sandbox.Login != "" {
		login = ", login " + sandbox.Login
	}
	l.Note("sandbox %s, isolation %s%s, booted in %s%s",
		sandbox.ID, sandbox.Isolation, caveat, readable.Millis(sandbox.BootMS), login)
	if sandbox.RecordingID != "" {
		l.Note("recording; to see it: cubby open %s", sandbox.RecordingID)
	}
}

// Destroy deletes sandboxes even if ctx has ended. It deletes them concurrently, since no signal can cut it short.
func (l Launcher) Destroy(ctx context.Context, sandboxes ...client.Sandbox) {
	var deletions sync.WaitGroup
	failures := make([]error, len(sandboxes))
	for i, sandbox := range sandboxes {
		timeout := CleanupTimeout
		if len(sandbox.Volumes) > 0 {
			timeout = cleanStopTimeout
			l.Note("stopping the sandbox %s cleanly, for its volumes' sake", sandbox.ID)
		}
		deletions.Go(func() {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
			defer cancel()
			failures[i] = l.Client.DeleteSandbox(ctx, sandbox.ID)
		})
	}
	deletions.Wait()
	for i, err := range failures {
		if err != nil && client.ErrorCode(err) != client.CodeNotFound {
			l.Warn("could not destroy the sandbox %s, which is left to expire: %v", sandboxes[i].ID, err)
		}
	}
}

// DestroyTagged destroys the sandboxes whose RunTag has this value. It cleans up after a create that got no reply.
func (l Launcher) DestroyTagged(ctx context.Context, tag string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), CreateGrace)
	defer cancel()
	sandboxes, _ := l.Client.ListSandboxes(ctx) // if this fails too, the sandbox's TTL destroys it
	for _, sandbox := range sandboxes {
		if sandbox.Metadata[RunTag] == tag {
			l.Destroy(ctx, sandbox)
		}
	}
}
