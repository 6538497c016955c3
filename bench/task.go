package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"cubby/client"
	"cubby/internal/fixture"
)

//go:embed task.py
var taskScript string

// firstOutput notes when the script reports its screenshot, which is before it tidies up.
type firstOutput struct {
	start time.Time
	into  *samples
	seen  bool
}

func (f *firstOutput) Write(data []byte) (int, error) {
	if !f.seen {
		f.seen = true
		f.into.addSince(f.start)
	}
	return len(data), nil
}

func runTask(ctx context.Context, c *client.Client, id, how string, output io.Writer) error {
	exit, err := c.ExecStream(ctx, id, client.ExecRequest{Cmd: "python3 - " + how, Stdin: taskScript}, output, os.Stderr)
	if err == nil && exit.ExitCode != 0 {
		err = fmt.Errorf("the task ended with exit code %d", exit.ExitCode)
	}
	return err
}

// benchTask compares one script in new sandboxes and as a bare process. They take turns.
func benchTask(ctx context.Context, server *fixture.Server, rounds int) (err error) {
	bare, err := openBareBrowser(ctx, server)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, bare.close()) }()
	// Its first run fills the host's cache, as a bake has done for the sandboxes.
	err = bare.run(ctx, taskScript, io.Discard, "launch")
	var alone, launched, attached samples
	c := server.Client
	for i := 0; i < rounds*3 && err == nil; i++ {
		err = errors.Join(
			bare.run(ctx, taskScript, &firstOutput{start: time.Now(), into: &alone}, "launch"),
			inSandbox(ctx, c, "browser", func(id string) error {
				return runTask(ctx, c, id, "launch", &firstOutput{start: time.Now(), into: &launched})
			}))
		fromCreate := &firstOutput{start: time.Now(), into: &attached}
		err = errors.Join(err, inSandbox(ctx, c, "browser", func(id string) error { return runTask(ctx, c, id, "attach", fromCreate) }))
	}
	if err != nil {
		return err
	}
	fmt.Println("\nA Playwright script, from its start until it has a screenshot of a table (medians)")
	alone.print("Bare: launch, load, screenshot", "s")
	launched.print("The same in a new sandbox", "s")
	attached.print("Create, attach, load, screenshot", "s")
	return errors.Join(
		judgeAtMost("In a sandbox / bare", launched.median()/alone.median(), 2.2),
		judgeAtMost("From create / bare", attached.median()/alone.median(), 1.5))
}
