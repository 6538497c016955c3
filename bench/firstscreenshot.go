package main

import (
	"context"
	"errors"
	"time"

	"cubby/client"
	"cubby/internal/profile"
)

var screenshot = request{Action: "screenshot"}

// compareFirstScreenshots times a pooled fork that trusts its profile's last check.
func (t *trial) compareFirstScreenshots(ctx context.Context) error {
	return t.compareStarts(ctx, "Pooled profile to screenshot", 2*t.rounds, 0.5)
}

func (t *trial) compareWithForcedCheck(ctx context.Context) error {
	if err := t.setMaxAge(ctx, 0); err != nil {
		return err
	}
	return t.compareStarts(ctx, "The same with max age 0", t.rounds, 1.5)
}

func (t *trial) compareStarts(ctx context.Context, name string, count int, goal float64) error {
	taken, err := inTurns(ctx, count, t.timeLocalStart, t.timeStartByCall, t.timeStartOverCDP)
	if err != nil {
		return err
	}
	t.add(row{name: name + ": browser call", unit: "ms", cubby: taken[1], local: taken[0], goal: goal})
	t.add(row{name: name + ": CDP", unit: "ms", cubby: taken[2], local: taken[0], goal: goal})
	return nil
}

// compareAfterQuiet uses the default settings, and leaves the profile alone until its last check is too old.
func (t *trial) compareAfterQuiet(ctx context.Context) error {
	if err := t.useDefaultMaxAge(ctx); err != nil {
		return err
	}
	if _, err := inTurns(ctx, 0, t.timeStartByCall); err != nil {
		return err
	}
	r := row{name: "The same after 31 s of quiet: browser call", unit: "ms", goal: 1.5}
	for range (t.rounds + 1) / 2 {
		due := time.Now().Add(profile.DefaultMaxAge + time.Second)
		local, err := inTurns(ctx, 3, t.timeLocalStart)
		if err != nil {
			return err
		}
		r.local = append(r.local, local[0]...)
		time.Sleep(time.Until(due))
		milliseconds, err := t.timeStartByCall(ctx)
		if err != nil {
			return err
		}
		r.cubby.add(milliseconds)
	}
	t.add(r)
	return nil
}

func (t *trial) useDefaultMaxAge(ctx context.Context) error {
	return t.setMaxAge(ctx, int(profile.DefaultMaxAge.Seconds()))
}

// timeLocalStart times a launch, the page's load and a screenshot.
func (t *trial) timeLocalStart(ctx context.Context) (float64, error) {
	return t.timeFirstScreenshot(ctx, t.local, request{Action: "launch"}, request{Action: "navigate", URL: t.site.page})
}

// timeStartByCall times a create and a screenshot. The fork has the page open already.
func (t *trial) timeStartByCall(ctx context.Context) (milliseconds float64, err error) {
	err = t.server.withPooled(ctx, t.fork, func(made client.Sandbox, start time.Time) error {
		calls := goClient{t.server.Client, made.ID}
		got, err := calls.do(ctx, screenshot)
		if err != nil {
			return err
		}
		milliseconds = millisecondsSince(start)
		return errors.Join(verifyPicture(got.Picture), t.site.verifyLoggedIn(ctx, calls))
	})
	return milliseconds, err
}

// timeStartOverCDP times a create, Playwright's connecting and a screenshot.
func (t *trial) timeStartOverCDP(ctx context.Context) (milliseconds float64, err error) {
	err = t.server.withPooled(ctx, t.fork, func(made client.Sandbox, start time.Time) error {
		create := millisecondsSince(start)
		afterCreate, err := t.timeFirstScreenshot(ctx, t.remote, request{Action: "connect", URL: made.CDPURL})
		milliseconds = create + afterCreate
		return err
	})
	return milliseconds, err
}

// timeFirstScreenshot times the requests that get Playwright a page, and a screenshot. It then closes the browser.
func (t *trial) timeFirstScreenshot(ctx context.Context, playwright *worker, getPage ...request) (float64, error) {
	got, err := doAll(ctx, playwright, append(getPage, screenshot)...)
	if err != nil {
		return 0, err
	}
	if err := errors.Join(verifyPicture(got.Picture), t.site.verifyLoggedIn(ctx, playwright)); err != nil {
		return 0, err
	}
	_, err = playwright.do(ctx, request{Action: "close"})
	return got.Milliseconds, err
}
