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
)

//go:embed task.py
var taskScript string

// taskSamples are the script's whole times, and the part of each that follows Playwright's start.
type taskSamples struct{ whole, browsing samples }

// startTimer returns a writer for the script's output. The timer stops at the script's first output,
// which is its own measurement and comes before its clean-up.
func (s *taskSamples) startTimer() io.Writer { return &taskTimer{start: time.Now(), into: s} }

type taskTimer struct {
	start time.Time
	into  *taskSamples
	seen  bool
}

func (r *taskTimer) Write(data []byte) (int, error) {
	if !r.seen {
		r.seen = true
		r.into.whole.addSince(r.start)
		r.into.browsing.add(firstNumber(string(data)))
	}
	return len(data), nil
}

func runTask(ctx context.Context, c *client.Client, id, mode string, output io.Writer) error {
	exit, err := c.ExecStream(ctx, id, client.ExecRequest{Cmd: "python3 - " + mode, Stdin: taskScript}, output, os.Stderr)
	if err != nil {
		return err
	}
	if exit.ExitCode != 0 {
		return fmt.Errorf("the task ended with exit code %d", exit.ExitCode)
	}
	return nil
}

// benchTask compares one script in new sandboxes and as a bare process, alternately.
func benchTask(ctx context.Context, server *testbed, rounds int) (err error) {
	bare, err := openBareBrowser(ctx, server)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, bare.close()) }()
	// The first run fills the host's cache, as a bake has done for the sandboxes.
	if err := bare.run(ctx, taskScript, io.Discard, "launch"); err != nil {
		return err
	}
	var alone, launched, attached taskSamples
	var create samples
	c := server.Client
	for range rounds * 3 {
		if err := bare.run(ctx, taskScript, alone.startTimer(), "launch"); err != nil {
			return err
		}
		err := withOfflineSandbox(ctx, c, "browser", func(id string) error {
			return runTask(ctx, c, id, "launch", launched.startTimer())
		})
		if err != nil {
			return err
		}
		start := time.Now()
		fromCreate := attached.startTimer()
		err = withOfflineSandbox(ctx, c, "browser", func(id string) error {
			create.addSince(start)
			return runTask(ctx, c, id, "attach", fromCreate)
		})
		if err != nil {
			return err
		}
	}
	fmt.Println("\nA Playwright script, from its start until it has a screenshot of a table (medians)")
	alone.whole.print("Bare: launch, load, screenshot", "s")
	alone.browsing.print("  of which after Playwright's start", "s")
	launched.whole.print("The same in a new sandbox", "s")
	launched.browsing.print("  of which after Playwright's start", "s")
	attached.whole.print("Create, attach, load, screenshot", "s")
	create.print("  of which the create", "s")
	attached.browsing.print("  of which after Playwright's start", "s")
	return errors.Join(
		judgeAtMost("In a sandbox / bare", launched.whole.median()/alone.whole.median(), 2.2),
		judgeAtMost("From create / bare", attached.whole.median()/alone.whole.median(), 1.5))
}
