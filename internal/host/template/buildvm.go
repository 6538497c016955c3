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
	"cubby/internal/sys/syncx"
	"cubby/internal/sys/tail"
)

// A build waits longer for room on the host than a sandbox does.
const (
	roomWaitLimit     = time.Minute
	roomRetryInterval = 2 * time.Second
)

// buildVM is a guest that a job has booted, to set up an image or to bake it.
type buildVM struct {
	*instance.Booted
	job *Job
}

// withBuildVM boots an image, passes the guest to work, and destroys the guest.
func (b *builder) withBuildVM(ctx context.Context, job *Job, root image.Image, size core.Size, rules gateway.Rules,
	work func(context.Context, buildVM) error,
) (err error) {
	claim, err := b.awaitRoom(ctx, job, size)
	if err != nil {
		return err
	}
	defer claim.Release()
	initramfs := filepath.Join(b.folders.workDir(job.id), "initramfs")
	if err := root.WriteInitramfs(initramfs, b.config.Agent); err != nil {
		return fmt.Errorf("write the initramfs: %w", err)
	}
	guest := machine.Guest{Kernel: root.Kernel(), Initramfs: initramfs, Root: root.Root(), Size: size}
	booted, err := b.config.Launcher.Boot(ctx, b.folders.machineDir(job.id), guest, rules)
	if err != nil {
		return fmt.Errorf("boot: %w", err)
	}
	defer func() { err = errors.Join(err, booted.Destroy()) }()
	claim.Track(booted.Machine.Usage, func(reason string) { job.cancel(errors.New(reason)) })
	if _, err := booted.Agent.Stat(ctx, "/bin/sh"); core.CodeOf(err) == core.CodeFileNotFound {
		return errors.New("the image has no /bin/sh, which commands need")
	}
	return work(ctx, buildVM{booted, job})
}

// awaitRoom claims room on the host for a build's guest. The claim counts against no tenant's quota.
func (b *builder) awaitRoom(ctx context.Context, job *Job, size core.Size) (*capacity.Claim, error) {
	for start := time.Now(); ; {
		claim, err := b.config.Ledger.Admit(ctx, capacity.Request{Size: size})
		if core.CodeOf(err) != core.CodeHostBusy || time.Since(start) > roomWaitLimit {
			return claim, err
		}
		job.log("Waiting for room: " + err.Error())
		if err := syncx.Sleep(ctx, roomRetryInterval); err != nil {
			return nil, err
		}
	}
}

// run runs a command, and logs its output. What describes the command in errors.
// Values that the shell must not interpret go in env.
func (vm buildVM) run(ctx context.Context, what, cmd string, env map[string]string, stdin []byte) error {
	output, err := vm.Agent.Stream(ctx, agentclient.NewCommandID(), wire.Start{Cmd: cmd, Env: env}, stdin)
	if err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	defer output.Close()
	var last tail.Buffer
	lines := &tail.Lines{Emit: func(line string) { vm.job.log("  " + line) }}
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
