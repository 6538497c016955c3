package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image/png"
	"io"
	"time"

	"cubby/client"
	"cubby/internal/core"
)

const pageSourceScript = `import os
from playwright.sync_api import sync_playwright
with sync_playwright() as p:
    print(p.chromium.connect_over_cdp(os.environ["CUBBY_CDP_URL"]).contexts[0].pages[0].content())`

// benchPool times sandboxes from a pool that has had time to refill.
func benchPool(ctx context.Context, server *testbed, rounds int) error {
	fork := client.CreateRequest{Profile: "pooled"}
	return server.withFlags([]string{"--pool", "1"}, func() error {
		return server.withProfile(ctx, fork.Profile, 3600, func() error { return comparePool(ctx, server, fork, rounds) })
	})
}

func comparePool(ctx context.Context, server *testbed, fork client.CreateRequest, rounds int) error {
	// An emulator is too slow to compare with a bare Chromium.
	emulated := server.host.Isolation == string(core.Emulated)
	var page string
	// The pool holds a machine of a profile only after the profile's first use.
	err := withSandbox(ctx, server.Client, fork, func(made client.Sandbox) (err error) {
		if !emulated {
			page, err = execute(ctx, server.Client, made.ID, client.ExecRequest{Cmd: "python3 -", Stdin: pageSourceScript})
		}
		return err
	})
	if err != nil {
		return err
	}
	missed := comparePooledStarts(ctx, server, fork, rounds)
	if emulated {
		return missed
	}
	return errors.Join(missed, compareScreenshots(ctx, server, fork, page, rounds))
}

// awaitFullPool waits until the pool has a machine of the browser template, and a machine of the profile.
func (t *testbed) awaitFullPool(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	for {
		hosts, err := t.Client.ListHosts(ctx)
		if err != nil {
			return fmt.Errorf("wait for the pool: %w", err)
		}
		if hosts[0].Capacity.Pooled == 2 {
			return nil
		}
		time.Sleep(100 * time.Millisecond)
	}
}

// action is the first thing that a benchmark does in a sandbox.
type action func(ctx context.Context, c *client.Client, id string) error

// timePooled times a create from the pool and a first action. It returns once the pool is full again,
// so that the refill does not slow down the next measurement.
func (t *testbed) timePooled(ctx context.Context, request client.CreateRequest, into *samples, act action) error {
	if err := t.awaitFullPool(ctx); err != nil {
		return err
	}
	start := time.Now()
	err := withSandbox(ctx, t.Client, request, func(made client.Sandbox) error {
		if made.BootMode != "pool" {
			return errors.New("a sandbox did not come from the pool")
		}
		err := act(ctx, t.Client, made.ID)
		into.addSince(start)
		return err
	})
	if err != nil {
		return err
	}
	return t.awaitFullPool(ctx)
}

func comparePooledStarts(ctx context.Context, server *testbed, fork client.CreateRequest, rounds int) error {
	bare, err := openBareVMM(ctx, server)
	if err != nil {
		return err
	}
	var floor, created, forked samples
	for range 3 * rounds {
		if err := server.timePooled(ctx, client.CreateRequest{}, &created, runFirstCommand); err != nil {
			return err
		}
		if err := server.timePooled(ctx, fork, &forked, runFirstCommand); err != nil {
			return err
		}
		if err := bare.timeRestore(ctx, &floor); err != nil {
			return err
		}
	}
	fmt.Println("\nFrom the pool, until the first command returns (medians)")
	floor.print("The floor", "s")
	created.print("Create", "s")
	forked.print("A profile's fork", "s")
	server.plot("Create from the pool", created)
	server.plot("Profile fork from the pool", forked)
	return errors.Join(
		judgeAtMost("Pooled create / floor", created.median()/floor.median(), 0.25),
		judgeAtMost("Pooled fork / floor", forked.median()/floor.median(), 0.25))
}

func takeScreenshot(ctx context.Context, c *client.Client, id string) error {
	picture, err := c.Screenshot(ctx, id, client.ScreenshotOptions{})
	if err != nil {
		return err
	}
	if _, err := png.DecodeConfig(bytes.NewReader(picture)); err != nil {
		return fmt.Errorf("decode the screenshot: %w", err)
	}
	return nil
}

// compareScreenshots gives the bare Chromium the page's source, so that it needs no network and no login.
func compareScreenshots(
	ctx context.Context, server *testbed, fork client.CreateRequest, page string, rounds int,
) (err error) {
	bare, err := openBareBrowser(ctx, server)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, bare.close()) }()
	// The first run fills the host's cache.
	if err := bare.run(ctx, taskScript, io.Discard, "launch", page); err != nil {
		return err
	}
	var alone taskSamples
	var pooled samples
	for range 3 * rounds {
		if err := server.timePooled(ctx, fork, &pooled, takeScreenshot); err != nil {
			return err
		}
		if err := bare.run(ctx, taskScript, alone.startTimer(), "launch", page); err != nil {
			return err
		}
	}
	fmt.Println("\nUntil there is a screenshot of the logged-in page (medians)")
	pooled.print("A profile's fork from the pool", "s")
	alone.browsing.print("A bare Chromium: launch, load, screenshot", "s")
	alone.whole.print("  with Playwright's own start", "s")
	return judgeAtMost("Pooled fork / bare Chromium", pooled.median()/alone.browsing.median(), 0.5)
}
