package main

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
)

// compareRun times `cubby run` with its default settings, and the same script on the host. Both times are
// from the start of the process to its end, so both include Playwright's start.
func (t *trial) compareRun(ctx context.Context) error {
	if err := t.useDefaultMaxAge(ctx); err != nil {
		return err
	}
	script := inCheckout("bench/task.py")
	inSandbox := func(ctx context.Context) (float64, error) {
		return t.timeScript(ctx, t.server.cubby(ctx,
			"run", "--profile", t.fork.Profile, "--out", ".", script, "--", t.site.page, t.site.account))
	}
	onHost := func(ctx context.Context) (float64, error) {
		command := t.server.command(ctx, inCheckout(python), script, t.site.page, t.site.account)
		command.Env = append(command.Env, t.localVariables()...)
		return t.timeScript(ctx, command)
	}
	taken, err := inTurns(ctx, t.rounds, inSandbox, onHost)
	if err != nil {
		return err
	}
	t.add(row{name: "cubby run --profile, whole", unit: "ms", cubby: taken[0], local: taken[1], goal: 1.5})
	return nil
}

// timeScript runs task.py in an empty folder, and verifies what it printed and saved.
func (t *trial) timeScript(ctx context.Context, command *exec.Cmd) (milliseconds float64, err error) {
	command.Dir, err = os.MkdirTemp(t.bare.dir, "out-")
	if err != nil {
		return 0, err
	}
	if err := t.server.awaitFullPool(ctx); err != nil {
		return 0, err
	}
	printed, milliseconds, err := timeCommand(command)
	if err != nil {
		return 0, err
	}
	picture, err := os.ReadFile(filepath.Join(command.Dir, "page.png"))
	if err != nil {
		return 0, err
	}
	return milliseconds, errors.Join(verifyPicture(picture), t.site.verifyAccount(string(printed)))
}
