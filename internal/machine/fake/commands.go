package fake

import (
	"context"
	"io"
	"slices"
	"strings"
	"time"

	"cubby/internal/guest/proto/wire"
)

// killedCode is the exit code of a command that SIGKILL has ended.
const killedCode = 137

// Outcome is how a command ends.
type Outcome struct {
	Code           int
	Stdout, Stderr string
	// Duration is counted on the host's clock, even while the guest is paused or saved.
	Duration time.Duration
}

func defaultOutcome(_ context.Context, _ *Machine, start wire.Start) Outcome {
	seconds, sleeps := strings.CutPrefix(start.Cmd, "sleep ")
	if !sleeps {
		return Outcome{}
	}
	duration, err := time.ParseDuration(seconds + "s")
	if err != nil {
		return Outcome{Code: 1, Stderr: err.Error()}
	}
	return Outcome{Duration: duration}
}

func (c Command) endsAt() time.Time { return c.StartedAt.Add(c.Duration) }
func (c Command) hasEnded() bool    { return !time.Now().Before(c.endsAt()) }

func (c Command) describe() wire.Command {
	described := wire.Command{ID: c.ID, Cmd: c.Cmd, StartedAt: c.StartedAt}
	if c.hasEnded() {
		described.Exit = &wire.Exit{Code: c.Code, Duration: c.Duration, TimedOut: c.TimedOut}
		described.Idle = time.Since(c.endsAt())
	}
	return described
}

// command returns the command that has the id, or nil.
func (g *Guest) command(id string) *Command {
	index := slices.IndexFunc(g.Commands, func(c Command) bool { return c.ID == id })
	if index < 0 {
		return nil
	}
	return &g.Commands[index]
}

func (m *Machine) startCommand(c *call) error {
	if _, err := c.ReceiveData(io.Discard); err != nil {
		return err
	}
	decide := m.driver.currentHandlers().Command
	if decide == nil {
		decide = defaultOutcome
	}
	command := Command{ID: c.ID, Cmd: c.Start.Cmd, StartedAt: time.Now()}
	command.Outcome = decide(c.ctx, m, *c.Start)
	if limit := c.Start.Timeout; limit > 0 && command.Duration > limit {
		command.Code, command.Duration, command.TimedOut = killedCode, limit, true
	}
	m.Edit(func(g *Guest) { g.Commands = append(g.Commands, command) })
	if !c.Follow {
		return c.reply(command.describe())
	}
	return m.followCommand(c)
}

func (m *Machine) followCommand(c *call) error {
	command, err := m.findCommand(c.ID)
	if err != nil {
		return err
	}
	if err := c.reply(command.describe()); err != nil {
		return err
	}
	if !command.hasEnded() && !c.Follow {
		return c.WriteFrame(wire.KindEnd, nil)
	}
	timer := time.AfterFunc(time.Until(command.endsAt()), func() { m.change(func() {}) })
	defer timer.Stop()
	// The command is read again at each change, because a kill brings its end forward.
	err = m.await(c.ctx, func() bool {
		if current := m.guest.command(c.ID); current != nil {
			command = *current
		}
		return command.hasEnded()
	})
	if err != nil {
		return err
	}
	if err := c.sendOutput(wire.KindStdout, command.Stdout); err != nil {
		return err
	}
	if err := c.sendOutput(wire.KindStderr, command.Stderr); err != nil {
		return err
	}
	return c.reply(command.describe().Exit)
}

func (c *call) sendOutput(kind wire.Kind, text string) error {
	if text == "" {
		return nil
	}
	return c.WriteFrame(kind, []byte(text))
}

func (m *Machine) findCommand(id string) (Command, error) {
	guest := m.Guest()
	command := guest.command(id)
	if command == nil {
		return Command{}, failf(wire.CauseNoCommand, "there is no command %q", id)
	}
	return *command, nil
}

func (m *Machine) listCommands(c *call) error {
	list := []wire.Command{}
	for _, command := range m.Guest().Commands {
		list = append(list, command.describe())
	}
	return c.reply(list)
}

func (m *Machine) killCommand(c *call) error {
	if _, err := m.findCommand(c.ID); err != nil {
		return err
	}
	m.Edit(func(g *Guest) {
		if command := g.command(c.ID); command != nil && !command.hasEnded() {
			command.Code, command.Duration = killedCode, time.Since(command.StartedAt)
		}
	})
	return c.reply(wire.Done{})
}
