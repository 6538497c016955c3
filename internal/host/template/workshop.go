package template

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"cubby/internal/core"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/host/capacity"
	"cubby/internal/machine"
	"cubby/internal/machine/agentclient"
	"cubby/internal/machine/image"
	"cubby/internal/machine/instance"
	"cubby/internal/network/gateway"
	"cubby/internal/sys/tail"
)

// workshop is a guest that a job booted, to set it up or to bake it.
type workshop struct {
	*instance.Booted
	job *Job
}

// inWorkshop boots root, hands it to work, and destroys it.
func (c *Catalog) inWorkshop(ctx context.Context, job *Job, root image.Image, size core.Size, rules gateway.Rules,
	work func(context.Context, workshop) error,
) (err error) {
	claim, err := c.awaitRoom(ctx, job, size)
	if err != nil {
		return err
	}
	defer claim.Release()
	id := job.State().ID
	initramfs := filepath.Join(c.workDir(id), "initramfs")
	if err := root.WriteInitramfs(initramfs, c.Agent); err != nil {
		return err
	}
	guest := machine.Guest{Kernel: root.Kernel(), Initramfs: initramfs, Root: root.Root(), Size: size}
	booted, err := c.Launcher.Boot(ctx, c.machineDir(id), guest, rules)
	if err != nil {
		return fmt.Errorf("boot: %w", err)
	}
	defer func() { err = errors.Join(err, booted.Destroy()) }()
	claim.Track(booted.Machine.Usage, func(reason string) { job.cancel(errors.New(reason)) })
	if _, err := booted.Agent.Stat(ctx, "/bin/sh"); core.CodeOf(err) == core.CodeFileNotFound {
		return errors.New("the image has no /bin/sh, which commands need")
	}
	return work(ctx, workshop{booted, job})
}

// awaitRoom waits longer than a sandbox would, and is charged to no tenant.
func (c *Catalog) awaitRoom(ctx context.Context, job *Job, size core.Size) (*capacity.Claim, error) {
	const patience = time.Minute
	for start := time.Now(); ; {
		claim, err := c.Ledger.Admit(ctx, capacity.Request{Size: size})
		if core.CodeOf(err) != core.CodeHostBusy || time.Since(start) > patience {
			return claim, err
		}
		job.log("Waiting for room: " + err.Error())
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(2 * time.Second):
		}
	}
}

// run runs a command with its output in the job's log. Values that must stay
// text go in env.
func (w workshop) run(ctx context.Context, what, cmd string, env map[string]string, stdin []byte) error {
	output, err := w.Agent.Stream(ctx, agentclient.NewCommandID(), wire.Start{Cmd: cmd, Env: env}, stdin)
	if err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	defer output.Close()
	var last tail.Buffer
	lines := &tail.Lines{Emit: func(line string) { w.job.log("  " + line) }}
	exit, err := output.Wait(func(chunk agentclient.Chunk) error {
		_, lastErr := last.Write(chunk.Data)
		_, linesErr := lines.Write(chunk.Data)
		return errors.Join(lastErr, linesErr)
	})
	lines.Flush()
	if err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	if exit.Code != 0 {
		return fmt.Errorf("%s ended with exit code %d: %s", what, exit.Code, last.Last(4))
	}
	return nil
}
