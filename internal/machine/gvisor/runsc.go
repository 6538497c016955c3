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

// The logs in a machine's folder. Each has only last words, so a guest cannot make it grow.
const panicLogName, errorLogName = "panic.log", "errors.log"

var flags = []string{
	// Through the working folder, since a socket's path can be only 107 bytes.
	"--root=/proc/self/cwd/state", "--panic-log=/proc/self/cwd/" + panicLogName, "--log=/proc/self/cwd/" + errorLogName,
	"--platform=systrap", "--network=sandbox",
	// The link takes frames as large as any segment.
	"--gso=false", "--software-gso=false", "--qdisc=none",
	// The disk is the overlay, and nothing else writes it or a volume.
	"--overlay2=none", "--file-access=exclusive", "--file-access-mounts=exclusive",
	"--host-uds=none", "--host-fifo=none",
	"--allow-suid", "--host-settings=ignore",
	// A copy has another folder, which is no reason to refuse it.
	"--restore-spec-validation=ignore",
}

// runsc runs commands about one guest.
type runsc struct {
	program, dir, id string
	// turn is held by the one that is running.
	turn chan struct{}
}

func (r *runsc) command(ctx context.Context, arguments ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, r.program, slices.Concat(flags, arguments, []string{r.id})...)
	// No variables, since the guest's kernel would inherit the server's secrets. No terminal, whose Ctrl-C is not for the guest.
	cmd.Dir, cmd.Env, cmd.SysProcAttr = r.dir, []string{}, &syscall.SysProcAttr{Setsid: true}
	return cmd
}

// call runs a command to its end, even if ctx ends first: one that is cut off
// leaves runsc's record of the guest at odds with the guest.
func (r *runsc) call(ctx context.Context, arguments ...string) error {
	select {
	case r.turn <- struct{}{}:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	result := make(chan error, 1)
	go func() {
		var output complaint
		cmd := r.command(context.WithoutCancel(ctx), arguments...)
		cmd.Stdout, cmd.Stderr = &output, &output
		err := cmd.Run()
		if err != nil {
			err = explainFailure(arguments[0], err, output.String())
		}
		<-r.turn
		result <- err
	}()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// complaint keeps what runsc says before a stack trace, which would crowd out the cause.
type complaint struct {
	words tail.Buffer
	// held may be the start of a trace that goes on in the next write.
	held   []byte
	traced bool
}

func (c *complaint) Write(data []byte) (int, error) {
	const traceStart = "\ngoroutine "
	if !c.traced {
		c.held, _, c.traced = bytes.Cut(append(c.held, data...), []byte(traceStart))
		c.release(max(0, len(c.held)-len(traceStart)))
	}
	return len(data), nil
}

func (c *complaint) release(count int) {
	_, _ = c.words.Write(c.held[:count]) // a buffer does not fail
	c.held = c.held[count:]
}

// String is for when runsc has ended.
func (c *complaint) String() string {
	c.release(len(c.held))
	return c.words.Last(4)
}

func explainFailure(command string, err error, said string) error {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Sys().(syscall.WaitStatus).Signal() == syscall.SIGKILL {
		return core.Errorf(core.CodeGuestFailed, "gVisor was killed during a %s", command)
	}
	if strings.Contains(said, syscall.ENOSPC.Error()) {
		return fmt.Errorf("runsc %s: %w", command, syscall.ENOSPC)
	}
	return fmt.Errorf("runsc %s ended with %w: %s", command, err, said)
}

// enter pauses or resumes the guest, unless it is in that state already.
func (r *runsc) enter(ctx context.Context, command, state string) error {
	err := r.call(ctx, command)
	if err != nil && strings.Contains(err.Error(), "in state "+state) {
		return nil
	}
	return err
}
