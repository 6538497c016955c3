package cli

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"sync"
	"time"

	"cubby/client"
	"cubby/internal/cli/script"
	"cubby/internal/cli/transfer"
)

const (
	// taskTTL reclaims the sandbox of a CLI that was killed outright.
	taskTTL = 60
	keptTTL = 3600
	// copyAllowance is the lifetime, in seconds, beyond the script's timeout.
	copyAllowance = 3600
	// copyOutLimit ends a guest that trickles its results.
	copyOutLimit = 30 * time.Minute

	// runTag is the metadata key by which a run can find a sandbox whose id it never learned.
	runTag = "cubby.run"
)

// task is one script in one sandbox: all of a `cubby run`, or a part of a `cubby batch`.
type task struct {
	script *script.Script
	args   []string
	// env is for the script alone, beside the sandbox's own.
	env       map[string]string
	inputs    []input
	request   client.CreateRequest
	cookies   cookieFile
	timeout   int
	outDir    string
	maxCopyMB uint32
	keep      bool
	// logsOut is set for a script that logs out on purpose.
	logsOut bool
}

// taskEnd is how a task's script ended, and whether it kept its login.
type taskEnd struct {
	exit  client.Exit
	login loginVerdict
}

func (t *task) run(ctx context.Context, app *app, c *client.Client) error {
	profile, err := app.prepareFor(ctx, c, t.request)
	if err != nil {
		return err
	}
	stopWatching := app.watchForCodes(ctx, c, profileOfRequest(t.request))
	sandbox, err := t.create(ctx, app, c)
	stopWatching()
	if err != nil {
		return app.keepScreenshot(ctx, c, err, t.outDir)
	}
	app.noteLearntHosts(ctx, c, profile)
	if t.keep {
		defer app.warn("kept the sandbox %s; `cubby sandbox delete %[1]s` destroys it", sandbox.ID)
	} else {
		defer app.destroy(ctx, c, sandbox)
	}
	stopWatching = app.watchForCodes(ctx, c, profileNamed(sandbox.Profile))
	defer stopWatching()
	_, err = t.perform(ctx, app, c, sandbox, app.stdout, app.stderr)
	return err
}

// create makes the task's sandbox, with its cookies. If it fails it leaves none.
func (t *task) create(ctx context.Context, app *app, c *client.Client) (client.Sandbox, error) {
	req := t.request
	req.Metadata = map[string]string{runTag: rand.Text()}
	maps.Copy(req.Metadata, t.request.Metadata)
	req.TTLSeconds, req.MaxLifetimeSeconds = taskTTL, min(t.timeout+copyAllowance, maxSeconds)
	if t.keep {
		req.TTLSeconds, req.MaxLifetimeSeconds = keptTTL, min(t.timeout+24*keptTTL, maxSeconds)
	}
	sandbox, err := app.create(ctx, c, req)
	if err != nil {
		if code := client.ErrorCode(err); code == "" || code == client.CodeOutcomeUnknown {
			app.destroyTagged(ctx, c, req.Metadata[runTag])
		}
		return sandbox, err
	}
	return t.cookies.inject(ctx, app, c, sandbox)
}

func (t *task) command() string { return t.script.Command(transfer.Workspace, t.args) }

// perform copies the task in, runs it, checks its login, and copies its results out.
// The end is nil unless the script was seen to end.
func (t *task) perform(ctx context.Context, app *app, c *client.Client, sandbox client.Sandbox, stdout, stderr io.Writer) (*taskEnd, error) {
	copier := app.newCopier(c, sandbox.ID, t.maxCopyMB)
	sent, err := t.copyIn(ctx, copier)
	if err != nil {
		return nil, err
	}
	before, err := copier.Survey(ctx, sent)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	} else if err != nil {
		app.warn("only %s will be copied out: %v", transfer.OutDir, err)
	}
	exec := client.ExecRequest{Cmd: t.command(), Env: t.env, TimeoutSeconds: t.timeout}
	exit, outcome := c.ExecStream(ctx, sandbox.ID, exec, stdout, stderr)
	var end *taskEnd
	if outcome == nil {
		end = &taskEnd{exit: exit}
	}
	if ctx.Err() != nil || isClosedOutput(outcome) {
		return end, errors.Join(outcome, ctx.Err())
	}
	// The report comes before the check, so that it does not blame the task for what the check's page asks for.
	app.reportEgress(ctx, c, sandbox)
	var checking sync.WaitGroup
	if end != nil {
		checking.Go(func() { end.login = t.judgeLogin(ctx, c, sandbox, exit) })
	}
	copyErr := t.copyOut(ctx, app, copier, before)
	checking.Wait()
	if ctx.Err() != nil {
		return end, errors.Join(copyErr, ctx.Err())
	}
	if end != nil {
		outcome = app.passOnJudged(exit, end.login)
	}
	if outcome == nil {
		return end, copyErr
	}
	if copyErr != nil {
		app.warn("%v", copyErr)
	}
	return end, outcome
}

func (t *task) copyIn(ctx context.Context, copier *transfer.Copier) (transfer.Digests, error) {
	sent := transfer.Digests{}
	for _, file := range t.inputs {
		if err := copier.Upload(ctx, file.local, file.guest, sent); err != nil {
			return nil, err
		}
	}
	// Last, so that an input folder's own copy of the script does not replace the repaired one.
	target := path.Join(transfer.Workspace, t.script.Name)
	if err := copier.Send(ctx, bytes.NewReader(t.script.Content), target, 0o755, sent); err != nil {
		return nil, err
	}
	return sent, copier.Client.MakeDir(ctx, copier.SandboxID, transfer.OutDir)
}

func (t *task) copyOut(ctx context.Context, app *app, copier *transfer.Copier, before *transfer.Baseline) error {
	ctx, cancel := context.WithTimeout(ctx, copyOutLimit)
	defer cancel()
	err := copier.Results(ctx, before, t.outDir)
	if names := copier.Copied; len(names) > 0 {
		app.note("copied to %s: %s (%s)", t.outDir, shortList(names, ", "), formatBytes(copier.Bytes))
	}
	if err != nil {
		return fmt.Errorf("copy the results out: %w", err)
	}
	return nil
}

// destroyTagged cleans up after a create that got no answer.
func (a *app) destroyTagged(ctx context.Context, c *client.Client, tag string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), createGrace)
	defer cancel()
	sandboxes, _ := c.ListSandboxes(ctx) // if this fails too, the TTL is the backstop
	for _, sandbox := range sandboxes {
		if sandbox.Metadata[runTag] == tag {
			a.destroy(ctx, c, sandbox)
		}
	}
}
