package gvisor

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"cubby/internal/core"
	"cubby/internal/sys/tail"
)

// These logs are in a machine's folder. They get only fatal errors, so a guest cannot make them grow.
const panicLogName, errorLogName = "panic.log", "errors.log"

// flags are given to every runsc command. They are part of the driver's fingerprint.
var flags = []string{
	// The paths go through the working folder, since a socket's path can be only 107 bytes.
	"--root=/proc/self/cwd/state",
	"--panic-log=/proc/self/cwd/" + panicLogName,
	"--log=/proc/self/cwd/" + errorLogName,
	"--platform=systrap", "--network=sandbox",
	// The link takes frames as large as any segment.
	"--gso=false", "--software-gso=false", "--qdisc=none",
	// The root is already an overlay, and only the guest writes to it or to a volume.
	"--overlay2=none", "--file-access=exclusive", "--file-access-mounts=exclusive",
	"--host-uds=none", "--host-fifo=none",
	"--allow-suid", "--host-settings=ignore",
	// A restored guest has another folder than the saved one, which is no reason to refuse it.
	"--restore-spec-validation=ignore",
}

// runsc runs commands about one guest.
type runsc struct {
	program, dir, id string
	// lock is held while a command runs. It is a channel so that a wait for it can be cancelled.
	lock chan struct{}
}

func (r *runsc) command(ctx context.Context, arguments ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, r.program, slices.Concat(flags, arguments, []string{r.id})...)
	cmd.Dir = r.dir
	// The guest's kernel would inherit the server's secrets from its environment.
	cmd.Env = []string{}
	// A Ctrl-C in the server's terminal must not reach the guest.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd
}

// call runs a command. If ctx ends first, call returns but the command runs on, because an interrupted command leaves
// runsc's record of the guest wrong.
func (r *runsc) call(ctx context.Context, arguments ...string) error {
	select {
	case r.lock <- struct{}{}:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	result := make(chan error, 1)
	go func() {
		var output errorOutput
		cmd := r.command(context.WithoutCancel(ctx), arguments...)
		cmd.Stdout, cmd.Stderr = &output, &output
		err := cmd.Run()
		if err != nil {
			err = explainFailure(arguments[0], err, output.String())
		}
		<-r.lock
		result <- err
	}()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// errorOutput collects runsc's output up to a stack trace, which would crowd out the cause.
type errorOutput struct {
	text tail.Buffer
	// pending may be the start of a stack trace that continues in the next write.
	pending  []byte
	sawTrace bool
}

func (o *errorOutput) Write(data []byte) (int, error) {
	const traceStart = "\ngoroutine "
	if !o.sawTrace {
		o.pending, _, o.sawTrace = bytes.Cut(append(o.pending, data...), []byte(traceStart))
		o.flush(max(0, len(o.pending)-len(traceStart)))
	}
	return len(data), nil
}

// flush moves the first pending bytes to the text.
func (o *errorOutput) flush(count int) {
	_, _ = o.text.Write(o.pending[:count]) // a buffer does not fail
	o.pending = o.pending[count:]
}

// String returns the last lines. Call it only after runsc has ended.
func (o *errorOutput) String() string {
	o.flush(len(o.pending))
	return o.text.Last(4)
}

// explainFailure turns a runsc command's exit error and output into one error.
func explainFailure(command string, err error, output string) error {
	exit, ok := errors.AsType[*exec.ExitError](err)
	if ok && exit.Sys().(syscall.WaitStatus).Signal() == syscall.SIGKILL {
		return core.Errorf(core.CodeGuestFailed, "gVisor was killed during a %s", command)
	}
	if strings.Contains(output, syscall.ENOSPC.Error()) {
		return fmt.Errorf("runsc %s: %w", command, syscall.ENOSPC)
	}
	return fmt.Errorf("runsc %s ended with %w: %s", command, err, output)
}

// ensureState runs the command that pauses or resumes the guest. It succeeds if the guest is in that state already.
func (r *runsc) ensureState(ctx context.Context, command, state string) error {
	err := r.call(ctx, command)
	if err != nil && strings.Contains(err.Error(), "in state "+state) {
		return nil
	}
	return err
}
