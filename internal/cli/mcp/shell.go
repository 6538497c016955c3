package mcp

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"cubby/client"
	"cubby/internal/cli/clierr"
	"cubby/internal/core"
)

const (
	defaultRunSeconds = 60
	maxRunSeconds     = 600
	// endBytes is how much of a command's output is kept from each end.
	endBytes = 8000
)

type runArgs struct {
	Command        string `json:"command" jsonschema:"One string for bash. It gets no input."`
	TimeoutSeconds int    `json:"timeout_seconds,omitempty" jsonschema:"Kill it after this long. Default: 60; at most 600."`
}

func (s *session) run(ctx context.Context, args runArgs) (*reply, error) {
	if args.TimeoutSeconds < 0 || args.TimeoutSeconds > maxRunSeconds {
		return nil, refuse("timeout_seconds must be from 1 to %d. "+
			"Put a longer job in the background, with its output in a file.", maxRunSeconds)
	}
	if err := s.checkShell(ctx); err != nil {
		return nil, err
	}
	seconds := cmp.Or(args.TimeoutSeconds, defaultRunSeconds)
	var output headAndTail
	exit, err := s.execute(ctx, client.ExecRequest{Cmd: args.Command, TimeoutSeconds: seconds}, &output)
	if err != nil {
		return nil, err
	}
	answer := new(reply).say("Exit code %d.", exit.ExitCode)
	if exit.TimedOut {
		answer.say("It was killed after %d seconds. Raise timeout_seconds to allow longer.", seconds)
	}
	if exit.LoggedOut {
		answer.sayLoggedOut(exit.Login)
	}
	if output.dropped > 0 || exit.Truncated {
		answer.say("Some of the output is left out. Send it to a file, and read that in pieces.")
	}
	if len(output.head) == 0 {
		return answer.say("There was no output."), nil
	}
	return answer.quote(output.String()), nil
}

// execute runs a command. The time for which a request is held does not count towards the command's timeout.
func (s *session) execute(ctx context.Context, command client.ExecRequest, output io.Writer) (client.Exit, error) {
	if !s.CanAsk {
		return s.Client.ExecStream(ctx, s.sandbox.ID, command, output, output)
	}
	// The server's clock for a command never stops, so the timeout is kept here. Cancelling kills the command.
	limited, cancel := s.withWorkLimit(ctx, time.Duration(command.TimeoutSeconds)*time.Second)
	defer cancel()
	command.TimeoutSeconds += int(core.MaxAskTime.Seconds())
	exit, err := s.Client.ExecStream(limited, s.sandbox.ID, command, output, output)
	if err != nil && limited.Err() != nil && ctx.Err() == nil {
		return client.Exit{ExitCode: int(clierr.ExitTimeout), TimedOut: true}, nil
	}
	return exit, err
}

func (s *session) checkShell(ctx context.Context) error {
	err := s.CheckShell(ctx)
	if err == nil || ctx.Err() != nil {
		return err
	}
	s.Warn("refused the model the sandbox's shell and files: %v", err)
	return refuse("Commands and uploads are not allowed just now. %s", askOperator)
}

// headAndTail is a writer that keeps only the start and the end of what is written.
type headAndTail struct {
	head, tail []byte
	dropped    int64
}

func (e *headAndTail) Write(data []byte) (int, error) {
	room := min(endBytes-len(e.head), len(data))
	e.head, e.tail = append(e.head, data[:room]...), append(e.tail, data[room:]...)
	if excess := len(e.tail) - endBytes; excess > 0 {
		e.tail = e.tail[excess:]
		e.dropped += int64(excess)
	}
	return len(data), nil
}

func (e *headAndTail) String() string {
	if e.dropped == 0 {
		return string(e.head) + string(e.tail)
	}
	return fmt.Sprintf("%s\n[%d bytes left out]\n%s", e.head, e.dropped, e.tail)
}
