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

const pageSourceScript = `import os; from playwright.sync_api import sync_playwright
with sync_playwright() as p: print(p.chromium.connect_over_cdp(os.environ["CUBBY_CDP_URL"]).contexts[0].pages[0].content())`

// benchPool times sandboxes from a pool that has had time to refill.
func benchPool(ctx context.Context, server *rig, rounds int) error {
	return server.with([]string{"--pool", "1"}, func() error {
		return server.withProfile(ctx, "pooled", 3600, func() error {
			fork := client.CreateRequest{Profile: "pooled"}
			// Its first use has the pool stock it.
			var page string
			if err := fromRequest(ctx, server.Client, fork, func(made client.Sandbox) (err error) {
				if server.host.Isolation != string(core.Emulated) {
					page, err = execute(ctx, server.Client, made.ID, client.ExecRequest{Cmd: "python3 -", Stdin: pageSourceScript})
				}
				return err
			}); err != nil {
				return err
			}
			return errors.Join(comparePooled(ctx, server, fork, rounds), compareScreenshots(ctx, server, fork, page, rounds))
		})
	})
}

func (r *rig) awaitStock(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	for ; ; time.Sleep(100 * time.Millisecond) {
		if hosts, err := r.Client.ListHosts(ctx); err != nil || hosts[0].Capacity.Pooled == 2 {
			return err
		}
	}
}

// timePooled times a create and a first action.
func (r *rig) timePooled(ctx context.Context, request client.CreateRequest, into *samples, act func(id string) error) error {
	if err := r.awaitStock(ctx); err != nil {
		return err
	}
	start := time.Now()
	return fromRequest(ctx, r.Client, request, func(made client.Sandbox) error {
		err := act(made.ID)
		if into.addSince(start); made.BootMode != "pool" {
			return errors.New("a sandbox did not come from the pool")
		}
		return err
	})
}

func comparePooled(ctx context.Context, server *rig, fork client.CreateRequest, rounds int) error {
	bare, err := openBare(ctx, server)
	command := func(id string) error {
		_, err := execute(ctx, server.Client, id, client.ExecRequest{Cmd: firstCommand})
		return err
	}
	var floor, created, forked samples
	for i := 0; i < 3*rounds && err == nil; i++ {
		err = errors.Join(
			server.timePooled(ctx, client.CreateRequest{}, &created, command), server.timePooled(ctx, fork, &forked, command),
			server.awaitStock(ctx), bare.restore(ctx, &floor))
	}
	if err != nil {
		return err
	}
	fmt.Println("\nFrom the pool, until the first command returns (medians)")
	floor.print("The floor", "s")
	created.print("Create", "s")
	forked.print("A profile's fork", "s")
	server.plot("Create from the pool", created)
	server.plot("Profile fork from the pool", forked)
	return errors.Join(judgeAtMost("Pooled create / floor", created.median()/floor.median(), 0.25), judgeAtMost("Pooled fork / floor", forked.median()/floor.median(), 0.25))
}

// compareScreenshots gives the bare Chromium the page's source, which spares it the network and the login.
func compareScreenshots(ctx context.Context, server *rig, fork client.CreateRequest, page string, rounds int) (err error) {
	if page == "" {
		return nil // an emulator is many times slower
	}
	bare, err := openBareBrowser(ctx, server)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, bare.close()) }()
	err = bare.run(ctx, taskScript, io.Discard, "launch", page)
	var alone taskSamples
	var pooled samples
	for i := 0; i < 3*rounds && err == nil; i++ {
		err = errors.Join(server.timePooled(ctx, fork, &pooled, func(id string) error {
			picture, err := server.Client.Screenshot(ctx, id, client.ScreenshotOptions{})
			if err == nil {
				_, err = png.DecodeConfig(bytes.NewReader(picture))
			}
			return err
		}), server.awaitStock(ctx))
		err = errors.Join(err, bare.run(ctx, taskScript, alone.fromNow(), "launch", page))
	}
	if err != nil {
		return err
	}
	fmt.Println("\nUntil there is a screenshot of the logged-in page (medians)")
	pooled.print("A profile's fork from the pool", "s")
	alone.browsing.print("A bare Chromium: launch, load, screenshot", "s")
	alone.whole.print("  with Playwright's own start", "s")
	return judgeAtMost("Pooled fork / bare Chromium", pooled.median()/alone.browsing.median(), 0.5)
}
