package httpapi

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"time"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/fleet"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/host/supervisor"
	"cubby/internal/machine/agentclient"
	"cubby/internal/server/recording"
)

const (
	defaultTimeout = 5 * time.Minute
	// The kernel takes no single argument of 128 KiB or more.
	maxCmdBytes = 131000
)

type execInput struct {
	InSandbox
	Body client.ExecRequest
}

// InCommand is the part of a request that names a command.
type InCommand struct {
	InSandbox
	Command string `path:"command" maxLength:"64"`
}

// commandHandlers runs commands and terminals in sandboxes.
type commandHandlers struct {
	recorder  *recording.Recorder
	sandboxes *supervisor.Registry
	errors    errorPresenter
}

func (h commandHandlers) addRoutes(api *routeTable) {
	chunk := schemaOf[client.StreamChunk](api)
	output := eventsOf(api, "`start`, then `stdout` and `stderr` chunks, "+
		"then one of `exit`, `error`, or `done` for a running command that is not followed.",
		eventData{
			"start": schemaOf[client.StreamStart](api), "stdout": chunk, "stderr": chunk,
			"exit": schemaOf[client.Exit](api), "done": noData,
		})
	handle(api, route{
		pattern: "POST /v1/sandboxes/{id}/exec", id: "exec", resource: aSandbox(fleet.Wakes), maxBody: maxExecBody,
		summary: "Run a command, and return its output; hanging up kills it",
	}, h.exec)
	handleRaw(api, route{
		pattern: "POST /v1/sandboxes/{id}/exec/stream", id: "execStream", resource: aSandbox(fleet.Wakes),
		maxBody: maxExecBody, produces: output,
		summary: "Run a command, and stream its output; hanging up kills it",
	}, h.execStream)
	handle(api, route{
		pattern: "POST /v1/sandboxes/{id}/commands", id: "startCommand", resource: aSandbox(fleet.Wakes),
		maxBody: maxExecBody, status: http.StatusCreated,
		summary: "Start a command in the background",
	}, h.startCommand)
	handle(api, route{
		pattern: "GET /v1/sandboxes/{id}/commands", id: "listCommands", resource: aSandbox(fleet.Wakes),
		summary: "List running and recent commands",
	}, h.listCommands)
	handle(api, route{
		pattern: "GET /v1/sandboxes/{id}/commands/{command}", id: "getCommand", resource: aSandbox(fleet.Wakes),
		summary: "Describe a command",
	}, h.getCommand)
	handle(api, route{
		pattern: "DELETE /v1/sandboxes/{id}/commands/{command}", id: "killCommand", resource: aSandbox(fleet.Wakes),
		summary: "Kill a command and all that it started",
	}, h.killCommand)
	handleRaw(api, route{
		pattern: "GET /v1/sandboxes/{id}/commands/{command}/output", id: "readOutput",
		resource: aSandbox(fleet.Wakes), produces: output,
		summary: "Stream a command's output from an offset",
	}, h.readOutput)
	h.addTerminalRoute(api)
}

func commandFrom(request client.ExecRequest, timeout time.Duration) (spec wire.Start, stdin []byte, err error) {
	if strings.TrimSpace(request.Cmd) == "" {
		return spec, nil, core.Errorf(core.CodeInvalid, "cmd is empty")
	}
	if len(request.Cmd) > maxCmdBytes {
		return spec, nil, core.Errorf(core.CodeTooLarge,
			"cmd is over %d bytes; put it in a file, or send it as stdin", maxCmdBytes)
	}
	stdin, err = encoding(request.Encoding).decode(request.Stdin)
	if err != nil {
		return spec, nil, err
	}
	if err := core.ValidateText("cmd", request.Cmd); err != nil {
		return spec, nil, err
	}
	if err := core.ValidateText("cwd", request.Cwd); err != nil {
		return spec, nil, err
	}
	if err := core.ValidateEnv(request.Env); err != nil {
		return spec, nil, err
	}
	timeout = cmp.Or(seconds(request.TimeoutSeconds), timeout)
	return wire.Start{Cmd: request.Cmd, Cwd: request.Cwd, Env: request.Env, Timeout: timeout}, stdin, nil
}

func showExit(exit wire.Exit) client.Exit {
	return client.Exit{
		ExitCode: exit.Code, DurationMS: exit.Duration.Milliseconds(), TimedOut: exit.TimedOut,
		Truncated: exit.Truncated, LoggedOut: exit.LoggedOut,
	}
}

// settledExit is showExit for a caller that may run the command again, and so waits for the login that it lost.
func settledExit(session *supervisor.Session, exit wire.Exit) client.Exit {
	shown := showExit(exit)
	if exit.LoggedOut {
		shown.Login = string(session.SettleLogin())
	}
	return shown
}

func showCommand(command wire.Command) client.Command {
	shown := client.Command{ID: command.ID, Cmd: command.Cmd, Status: "running", StartedAt: command.StartedAt.UTC()}
	if command.Exit != nil {
		shown.Status, shown.Exit = "exited", new(showExit(*command.Exit))
	}
	return shown
}

// newCommand returns the id for a command that is about to start. It refuses variables that the sandbox may not hold.
func (h commandHandlers) newCommand(session *supervisor.Session, spec wire.Start) (string, error) {
	if err := session.AdmitEnv(spec.Env); err != nil {
		return "", err
	}
	id := agentclient.NewCommandID()
	h.recorder.CommandBegan(session.ID, id, spec.Cmd)
	return id, nil
}

// afterFailedCall decides the fate of a command whose call has failed, and which may still be running.
func afterFailedCall(session *supervisor.Session, id string, err error) {
	switch {
	case err == nil:
	case session.Context.Err() != nil, core.CodeOf(err) == core.CodeInternal:
		session.Abandon(id)
	default:
		session.LeaveRunning()
	}
}

func (h commandHandlers) exec(ctx context.Context, key core.Key, in *execInput) (*body[client.ExecResult], error) {
	spec, stdin, err := commandFrom(in.Body, defaultTimeout)
	if err != nil {
		return nil, err
	}
	as := encoding(in.Body.Encoding)
	return reply(inSession(ctx, h.sandboxes.Use, key, in.ID, func(session *supervisor.Session) (client.ExecResult, error) {
		id, err := h.newCommand(session, spec)
		if err != nil {
			return client.ExecResult{}, err
		}
		result, err := session.Agent.RunWithin(session.Context, id, spec, stdin, exchangeOf(ctx).account.reserve)
		afterFailedCall(session, id, err)
		if err == nil {
			h.recorder.CommandEnded(session.ID, id, result.Exit)
		}
		return client.ExecResult{
			Stdout: as.encode(result.Stdout), Stderr: as.encode(result.Stderr),
			Exit: settledExit(session, result.Exit),
		}, err
	}))
}

func (h commandHandlers) execStream(w http.ResponseWriter, r *http.Request, key core.Key, in *execInput) error {
	spec, stdin, err := commandFrom(in.Body, defaultTimeout)
	if err != nil {
		return err
	}
	return useSandbox(r, h.sandboxes, key, in.ID, func(session *supervisor.Session) error {
		id, err := h.newCommand(session, spec)
		if err != nil {
			return err
		}
		output, err := session.Agent.Stream(session.Context, id, spec, stdin)
		if err != nil {
			afterFailedCall(session, id, err)
			return err
		}
		return h.errors.stream(w, r, func(events *eventStream) error {
			err := h.sendOutput(session, events, output, encoding(in.Body.Encoding), true)
			afterFailedCall(session, id, err)
			return session.Explain(err)
		})
	})
}

func (h commandHandlers) startCommand(ctx context.Context, key core.Key, in *execInput) (*body[client.Command], error) {
	spec, stdin, err := commandFrom(in.Body, 0)
	if err != nil {
		return nil, err
	}
	command, err := inSession(ctx, h.sandboxes.Use, key, in.ID, func(session *supervisor.Session) (wire.Command, error) {
		id, err := h.newCommand(session, spec)
		if err != nil {
			return wire.Command{}, err
		}
		defer session.LeaveRunning()
		return session.Agent.Start(session.Context, id, spec, stdin)
	})
	return reply(showCommand(command), err)
}

func (h commandHandlers) commands(ctx context.Context, key core.Key, id string) ([]wire.Command, error) {
	return inSession(ctx, h.sandboxes.Inspect, key, id, func(session *supervisor.Session) ([]wire.Command, error) {
		return session.Agent.Commands(session.Context)
	})
}

func (h commandHandlers) listCommands(
	ctx context.Context, key core.Key, in *InSandbox,
) (*body[[]client.Command], error) {
	commands, err := h.commands(ctx, key, in.ID)
	return reply(convertAll(commands, showCommand), err)
}

func (h commandHandlers) getCommand(ctx context.Context, key core.Key, in *InCommand) (*body[client.Command], error) {
	commands, err := h.commands(ctx, key, in.ID)
	if err != nil {
		return nil, err
	}
	for _, command := range commands {
		if command.ID == in.Command {
			return reply(showCommand(command), nil)
		}
	}
	return nil, core.Errorf(core.CodeCommandNotFound,
		"this sandbox has no command %q; it keeps only the latest finished ones", in.Command)
}

func (h commandHandlers) killCommand(ctx context.Context, key core.Key, in *InCommand) (*none, error) {
	return inSession(ctx, h.sandboxes.Use, key, in.ID, func(session *supervisor.Session) (*none, error) {
		return nil, session.Agent.Kill(session.Context, in.Command)
	})
}

func (h commandHandlers) readOutput(w http.ResponseWriter, r *http.Request, key core.Key, in *struct {
	InCommand
	Offset   int64  `query:"offset" minimum:"0" doc:"From an earlier chunk."`
	Follow   bool   `query:"follow" doc:"Wait for the command to end."`
	Encoding string `query:"encoding" enum:"utf-8,base64"`
},
) error {
	return useSandbox(r, h.sandboxes, key, in.ID, func(session *supervisor.Session) error {
		output, err := session.Agent.Follow(session.Context, in.Command, in.Offset, in.Follow)
		if err != nil {
			return err
		}
		return h.errors.stream(w, r, func(events *eventStream) error {
			return session.Explain(h.sendOutput(session, events, output, encoding(in.Encoding), in.Follow))
		})
	})
}
