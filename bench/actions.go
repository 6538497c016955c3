package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"cubby/client"
)

const actionsPerRound = 3

// side is one way to drive a browser that has the site's page open.
type side struct {
	name string
	actor
	// reader reads the same page, to verify what the actor did.
	reader actor
}

// timedAction is something that each side does, and the goal for its ratio to the local browser's time.
type timedAction struct {
	name    string
	measure func(ctx context.Context, s side) (float64, error)
	goal    float64
}

// compareCDP drives a sandbox from outside with Playwright.
func (t *trial) compareCDP(ctx context.Context) error {
	return withSandbox(ctx, t.server.Client, t.fork, func(made client.Sandbox) error {
		if _, err := t.remote.do(ctx, request{Action: "connect", URL: made.CDPURL}); err != nil {
			return err
		}
		return t.compareActions(ctx, []side{{"CDP", t.remote, t.remote}}, []timedAction{
			{"Navigate", t.timeNavigate, 1.5},
			{"Click", t.timeClick, 1.5},
			{"Screenshot", timeScreenshot, 1.5},
			{"New tab", timeNewTab, 0},
		})
	})
}

// compareBrowserCalls drives a sandbox through each of Cubby's own clients.
func (t *trial) compareBrowserCalls(ctx context.Context) error {
	err := withSandbox(ctx, t.server.Client, t.fork, func(made client.Sandbox) (err error) {
		pythonSDK, err := startWorker(t.server.command(ctx, python, "bench/workers/sdk.py", made.ID))
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, pythonSDK.close()) }()
		typeScriptSDK, err := startWorker(t.server.typeScript(ctx, "bench/workers/sdk.ts", made.ID))
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, typeScriptSDK.close()) }()
		calls := goClient{t.server.Client, made.ID}
		sides := []side{
			{"Go client", calls, calls},
			{"CLI", commandLine{t.server, made.ID}, calls},
			{"Python SDK", pythonSDK, calls},
			{"TypeScript SDK", typeScriptSDK, calls},
		}
		return t.compareActions(ctx, sides, []timedAction{
			{"Navigate", t.timeNavigate, 2},
			{"Click", t.timeClick, 1.5},
			{"Screenshot", timeScreenshot, 1},
		})
	})
	if err != nil {
		return err
	}
	starts, err := inTurns(ctx, actionsPerRound*t.rounds, func(ctx context.Context) (float64, error) {
		_, milliseconds, err := timeCommand(t.server.cubby(ctx, "--version"))
		return milliseconds, err
	})
	if err != nil {
		return err
	}
	starts[0].print("The CLI's own start, which its rows include", "ms")
	return nil
}

// compareActions adds a row for each action and side. The first action must load the site's page.
func (t *trial) compareActions(ctx context.Context, sides []side, actions []timedAction) error {
	if _, err := t.local.do(ctx, request{Action: "launch"}); err != nil {
		return err
	}
	if err := t.server.awaitFullPool(ctx); err != nil {
		return err
	}
	withLocal := append([]side{{"local", t.local, t.local}}, sides...)
	for _, action := range actions {
		var measurements []measurement
		for _, s := range withLocal {
			measurements = append(measurements, func(ctx context.Context) (float64, error) { return action.measure(ctx, s) })
		}
		taken, err := inTurns(ctx, actionsPerRound*t.rounds, measurements...)
		if err != nil {
			return fmt.Errorf("%s: %w", action.name, err)
		}
		for i, s := range sides {
			t.add(row{name: action.name + ": " + s.name, unit: "ms", cubby: taken[i+1], local: taken[0], goal: action.goal})
		}
	}
	return nil
}

func (t *trial) timeNavigate(ctx context.Context, s side) (float64, error) {
	milliseconds, err := t.site.timeVisit(ctx, s)
	if err != nil {
		return 0, err
	}
	return milliseconds, t.site.verifyLoggedIn(ctx, s.reader)
}

func (t *trial) timeClick(ctx context.Context, s side) (float64, error) {
	read := request{Action: "read", Selector: t.site.toggled}
	before, err := s.reader.do(ctx, read)
	if err != nil {
		return 0, err
	}
	got, err := s.do(ctx, request{Action: "click", Selector: t.site.toggle})
	if err != nil {
		return 0, err
	}
	// A page may show the effect only at the end of an animation.
	for deadline := time.Now().Add(10 * time.Second); time.Now().Before(deadline); time.Sleep(restTime) {
		after, err := s.reader.do(ctx, read)
		if err != nil || after.Text != before.Text {
			return got.Milliseconds, err
		}
	}
	return 0, fmt.Errorf("a click through %s had no effect", s.name)
}

func timeScreenshot(ctx context.Context, s side) (float64, error) {
	got, err := s.do(ctx, screenshot)
	if err != nil {
		return 0, err
	}
	return got.Milliseconds, verifyPicture(got.Picture)
}

func timeNewTab(ctx context.Context, s side) (float64, error) {
	got, err := s.do(ctx, request{Action: "openTab"})
	if err != nil {
		return 0, err
	}
	if got.Text != "about:blank" {
		return 0, fmt.Errorf("a new tab is on %s", got.Text)
	}
	_, err = s.do(ctx, request{Action: "closeTab"})
	return got.Milliseconds, err
}
