package guest

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"cubby/internal/guest/proto/wire"
)

// startCommand runs a command with the input that the call brings. If the call follows, it also sends the output.
func (a *agent) startCommand(c *call) error {
	var input bytes.Buffer
	if _, err := c.ReceiveData(&input); err != nil {
		return err
	}
	var ours, theirs [3]*os.File
	var errs [3]error
	theirs[0], ours[0], errs[0] = os.Pipe()
	ours[1], theirs[1], errs[1] = os.Pipe()
	ours[2], theirs[2], errs[2] = os.Pipe()
	if err := errors.Join(errs[:]...); err != nil {
		closeAll(append(ours[:], theirs[:]...)...)
		return err
	}
	cmd, exited, err := a.launch(c, theirs, false)
	closeAll(theirs[:]...)
	if err != nil {
		closeAll(ours[:]...)
		return err
	}
	go func() {
		defer ours[0].Close()
		_, _ = input.WriteTo(ours[0]) // a command need not read its input
	}()
	var reader *follower
	if c.Follow {
		reader = cmd.output.follow(0)
		defer reader.leave()
	}
	go cmd.supervise(exited, source{wire.KindStdout, ours[1]}, source{wire.KindStderr, ours[2]})
	if reader == nil {
		return c.reply(cmd.state())
	}
	go c.onHangUp(reader.leave)
	return c.sendOutput(cmd, reader)
}

// launch starts the command that c describes, and enters it in the table.
func (a *agent) launch(c *call, stdio [3]*os.File, terminal bool) (*command, <-chan int, error) {
	if c.Start == nil {
		return nil, nil, failf(wire.CauseInvalid, "a command is missing")
	}
	dir := resolve(c.Start.Cwd)
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, nil, failf(wire.CauseInvalid, "cwd %q is not a folder in the sandbox", dir)
	}
	cmd := &command{
		id:        c.ID,
		spec:      *c.Start,
		group:     group(commandGroups + "/" + c.ID),
		output:    newOutputLog(outputWindow),
		started:   time.Now(),
		began:     lifetime.now(),
		loggedOut: a.login.Logouts.Since(),
	}
	if err := a.commands.add(cmd); err != nil {
		return nil, nil, err
	}
	exited, err := a.spawnCommand(cmd.spec.Cmd, process{
		dir: dir, env: a.environment(cmd.spec.Env),
		stdio: stdio, group: cmd.group, terminal: terminal,
	})
	if err != nil {
		a.commands.drop(cmd)
		return nil, nil, fmt.Errorf("start %s: %w", shell(), err)
	}
	return cmd, exited, nil
}

// spawnCommand makes the command's control group, and starts the command there: directly, or else through the shell.
func (a *agent) spawnCommand(cmd string, p process) (<-chan int, error) {
	if err := os.Mkdir(string(p.group), 0o755); err != nil {
		return nil, err
	}
	if program, argv := withoutShell(cmd, p.env); program != "" {
		direct := p
		direct.program, direct.argv = program, argv
		direct.env = append(slices.Clip(p.env), "PWD="+p.dir)
		// If the program does not start, the shell either runs it or explains why not.
		if exited, err := a.reaper.spawn(direct); err == nil {
			return exited, nil
		}
	}
	p.argv = []string{shell(), "-c", cmd}
	return a.reaper.spawn(p)
}

// shell returns the shell for commands. It prefers bash, because people and models write for bash.
func shell() string {
	if _, err := os.Stat("/bin/bash"); err == nil {
		return "/bin/bash"
	}
	return "/bin/sh"
}

func (a *agent) followCommand(c *call) error {
	cmd, err := a.commands.find(c.ID)
	if err != nil {
		return err
	}
	if end, _ := cmd.output.size(); c.Offset < 0 || c.Offset > end {
		return failf(wire.CauseInvalid,
			"offset %d is outside the command's output, which is %d bytes so far", c.Offset, end)
	}
	reader := cmd.output.follow(c.Offset)
	defer reader.leave()
	go c.onHangUp(reader.leave)
	return c.sendOutput(cmd, reader)
}

// onHangUp waits until the server hangs up, and then calls react.
func (c *call) onHangUp(react func()) {
	_, _, _ = c.ReadFrame() // the server sends nothing more, so any outcome means that it left
	react()
}

// sendOutput sends the output that exists, and if c follows, the rest as it comes.
func (c *call) sendOutput(cmd *command, reader *follower) error {
	state := cmd.state()
	end, _ := cmd.output.size()
	if err := c.reply(state); err != nil {
		return err
	}
	for offset := c.Offset; c.Follow || offset < end; {
		next, more := reader.next()
		if !more {
			break
		}
		if next.offset > offset {
			if err := c.Send(wire.KindSkip, wire.Skip{Offset: next.offset}); err != nil {
				return err
			}
		}
		if err := c.WriteFrame(next.kind, next.data); err != nil {
			return err
		}
		offset = next.end()
	}
	if c.Follow {
		state = cmd.state()
	}
	if state.Exit == nil {
		return c.WriteFrame(wire.KindEnd, nil)
	}
	return c.reply(state.Exit)
}

func (a *agent) listCommands(c *call) error { return c.reply(a.commands.states()) }

// killCommand kills a command's processes, including any that a finished command left running.
func (a *agent) killCommand(c *call) error {
	cmd, err := a.commands.find(c.ID)
	if err != nil {
		return err
	}
	if err := cmd.group.kill(); err != nil {
		return err
	}
	for deadline := time.Now().Add(time.Second); cmd.state().Exit == nil && time.Now().Before(deadline); {
		time.Sleep(5 * time.Millisecond)
	}
	return c.reply(wire.Done{})
}

// createLog creates a log file, or returns null if that fails: a program must run even on a full disk.
func createLog(path string, null *os.File) (log *os.File, closeLog func()) {
	log, err := os.Create(path)
	if err != nil {
		return null, func() {}
	}
	return log, func() { closeAll(log) }
}

// closeAll closes pipes and terminals, where closing cannot lose data.
func closeAll(files ...*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}
