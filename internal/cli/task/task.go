// Package task runs one script in a sandbox of its own: it copies the inputs in, runs the script, checks the login,
// and copies the results out. A task is the whole of `cubby run`, or one part of `cubby batch`.
package task

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"maps"
	"sync"
	"time"

	"cubby/client"
	"cubby/internal/cli/approval"
	"cubby/internal/cli/clierr"
	"cubby/internal/cli/codeprompt"
	"cubby/internal/cli/launch"
	"cubby/internal/cli/readable"
	"cubby/internal/cli/script"
	"cubby/internal/cli/stdio"
	"cubby/internal/cli/transfer"
	"cubby/internal/cli/writereport"
	"cubby/internal/cli/writerules"
)

const (
	// MaxSeconds is the longest duration that the API accepts anywhere: a year.
	MaxSeconds = 365 * 24 * 60 * 60
	// ttlSeconds makes the server destroy the sandbox of a CLI that was killed.
	ttlSeconds = 60
	// keptTTLSeconds replaces ttlSeconds for a sandbox that is kept.
	keptTTLSeconds = 3600
	// copySeconds is how long the sandbox may live beyond the script's timeout.
	copySeconds = 3600
	// copyOutTimeout stops a guest that sends its results very slowly.
	copyOutTimeout = 30 * time.Minute
)

// Input is a local file or folder, and its absolute path in the guest.
type Input struct{ Local, Guest string }

// Task is a script, and everything that its run needs.
type Task struct {
	Script *script.Script
	Args   []string
	// Env has variables for the script only, in addition to the sandbox's own.
	Env            map[string]string
	Inputs         []Input
	Request        client.CreateRequest
	Cookies        launch.Cookies
	TimeoutSeconds int
	OutDir         string
	MaxCopyMB      uint32
	// Keep leaves the sandbox running after the task.
	Keep bool
	// LogsOut is set for a script that logs out on purpose.
	LogsOut bool
	// LearnWrites asks for the write rules that would allow what the task does.
	LearnWrites bool
}

// Result says how a task's script ended, and whether the task kept its login.
type Result struct {
	Exit  client.Exit
	Login LoginVerdict
}

// Run creates the task's sandbox, executes the task, destroys the sandbox, and reports the task's writes.
func (t *Task) Run(ctx context.Context, l launch.Launcher) error {
	profile, err := l.Prepare(ctx, t.Request)
	if err != nil {
		return err
	}
	stopWatching := l.WatchForCodes(ctx, codeprompt.ProfileOfRequest(t.Request))
	sandbox, err := t.CreateSandbox(ctx, l)
	stopWatching()
	if err != nil {
		return SaveLoginScreenshot(ctx, l, err, t.OutDir)
	}
	l.NoteLearntHosts(ctx, profile)
	defer writereport.Print(ctx, l.Streams, l.Client, sandbox, t.LearnWrites)
	if t.Keep {
		defer l.Warn("kept the sandbox %s; `cubby sandbox delete %[1]s` destroys it", sandbox.ID)
	} else {
		defer l.Destroy(ctx, sandbox)
	}
	stopWatching = l.WatchForCodes(ctx, codeprompt.ProfileNamed(sandbox.Profile))
	defer stopWatching()
	running := l
	if writerules.LookUp(ctx, l.Client, sandbox).CanAsk {
		var stopAsking func()
		running.Streams, stopAsking = approval.Prompt(ctx, l.Streams, l.Client, sandbox.ID)
		defer stopAsking()
	}
	_, err = t.Execute(ctx, running, sandbox, running.Stdout, running.Stderr)
	return err
}

// CreateSandbox creates the task's sandbox and loads its cookies. If it fails, it leaves no sandbox.
func (t *Task) CreateSandbox(ctx context.Context, l launch.Launcher) (client.Sandbox, error) {
	req := t.Request
	req.Metadata = map[string]string{launch.RunTag: rand.Text()}
	maps.Copy(req.Metadata, t.Request.Metadata)
	req.TTLSeconds = ttlSeconds
	req.MaxLifetimeSeconds = min(t.TimeoutSeconds+copySeconds, MaxSeconds)
	if t.Keep {
		req.TTLSeconds = keptTTLSeconds
		req.MaxLifetimeSeconds = min(t.TimeoutSeconds+24*keptTTLSeconds, MaxSeconds)
	}
	sandbox, err := l.Create(ctx, req)
	if err != nil {
		if code := client.ErrorCode(err); code == "" || code == client.CodeOutcomeUnknown {
			l.DestroyTagged(ctx, req.Metadata[launch.RunTag])
		}
		return sandbox, err
	}
	return l.SeedCookies(ctx, sandbox, t.Cookies)
}

// Command returns the shell command that runs the script in the guest.
func (t *Task) Command() string { return t.Script.Command(transfer.Workspace, t.Args) }

// Execute copies the task into a sandbox, runs it, checks its login, and copies its results out.
// The result is nil unless the script was seen to end. The error is nil only if the task succeeded.
func (t *Task) Execute(
	ctx context.Context, l launch.Launcher, sandbox client.Sandbox, stdout, stderr io.Writer,
) (*Result, error) {
	copier := NewCopier(l.Streams, l.Client, sandbox.ID, t.MaxCopyMB)
	sent, err := t.copyIn(ctx, copier)
	if err != nil {
		return nil, err
	}
	baseline, err := copier.RecordBaseline(ctx, sent)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		l.Warn("only %s will be copied out: %v", transfer.OutDir, err)
	}

	command := client.ExecRequest{Cmd: t.Command(), Env: t.Env, TimeoutSeconds: t.TimeoutSeconds}
	exit, runErr := l.Client.ExecStream(ctx, sandbox.ID, command, stdout, stderr)
	var result *Result
	if runErr == nil {
		result = &Result{Exit: exit}
	}
	if ctx.Err() != nil || clierr.IsClosedOutput(runErr) {
		return result, errors.Join(runErr, ctx.Err())
	}

	// The report comes before the login check, so that it does not blame the task for the check's own requests.
	reportEgress(ctx, l, sandbox)
	var checking sync.WaitGroup
	if result != nil {
		checking.Go(func() { result.Login = t.checkLogin(ctx, l.Client, sandbox, exit) })
	}
	copyErr := t.copyOut(ctx, l.Streams, copier, baseline)
	checking.Wait()
	if ctx.Err() != nil {
		return result, errors.Join(copyErr, ctx.Err())
	}

	if result != nil {
		runErr = result.exitError(l.Streams)
	}
	if runErr == nil {
		return result, copyErr
	}
	if copyErr != nil {
		l.Warn("%v", copyErr)
	}
	return result, runErr
}

// ExitError reports any problem with a command that ended in a guest, and returns the CLI's matching exit status.
// It returns nil for a command that succeeded.
func ExitError(streams *stdio.Streams, exit client.Exit) error {
	return Result{Exit: exit, Login: verdictOfExit(exit)}.exitError(streams)
}

func (r Result) exitError(streams *stdio.Streams) error {
	if r.Exit.Truncated {
		streams.Warn("some of the output was dropped")
	}
	if r.Login.Problem != "" {
		streams.Warn("%s", r.Login.Problem)
	}
	code := r.Exit.ExitCode
	switch {
	case r.Exit.TimedOut:
		streams.Warn("timed out after %v and was killed; raise --timeout to allow longer", readable.Millis(r.Exit.DurationMS))
		return clierr.ExitTimeout
	case code == 0 && r.Login.Problem != "":
		return clierr.ExitLoggedOut
	case code == 0:
		return nil
	case code < 0 || code > 255:
		// An exit code has only one byte, and 256 must not turn into success.
		return clierr.ExitStatus(255)
	}
	return clierr.ExitStatus(code)
}
