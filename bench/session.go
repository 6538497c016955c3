package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"cubby/client"
)

// sessionSamples are the parts of a remote browser's session, in milliseconds.
type sessionSamples struct{ create, connect, navigate, release, sum samples }

// benchSession times the sequence for which hosted browser services publish their times. It has no goal.
func benchSession(ctx context.Context, server *testbed, rounds int) (err error) {
	playwright, err := server.startPlaywright(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, playwright.close()) }()
	measure := func(title, bootMode string, pooled int) error {
		var s sessionSamples
		for turn := range 2*rounds + 1 {
			if err := server.awaitPool(ctx, pooled); err != nil {
				return err
			}
			if err := s.measure(ctx, server, playwright, bootMode); err != nil {
				return err
			}
			// The first turn only warms the caches.
			if turn == 0 {
				s = sessionSamples{}
			}
		}
		s.print(title)
		return nil
	}
	if err := measure("without the pool", "restore", 0); err != nil {
		return err
	}
	return server.withPool(func() error { return measure("from the pool", "pool", 1) })
}

func (s *sessionSamples) measure(ctx context.Context, server *testbed, playwright *worker, bootMode string) error {
	page := server.shop.URL() + "/reviews"
	start := time.Now()
	last := start
	endPart := func(part *samples) {
		part.addMillisecondsSince(last)
		last = time.Now()
	}
	create := client.CreateRequest{Network: &client.Network{Allow: []string{server.shop.URL()}}}
	err := withSandbox(ctx, server.Client, create, func(made client.Sandbox) error {
		endPart(&s.create)
		if _, err := playwright.do(ctx, request{Action: "connect", URL: made.CDPURL}); err != nil {
			return err
		}
		endPart(&s.connect)
		got, err := playwright.do(ctx, request{Action: "navigate", URL: page})
		if err != nil {
			return err
		}
		endPart(&s.navigate)
		if got.Text != page || made.BootMode != bootMode {
			return fmt.Errorf("a sandbox with the boot mode %s went to %s", made.BootMode, got.Text)
		}
		_, err = playwright.do(ctx, request{Action: "close"})
		return err
	})
	endPart(&s.release)
	s.sum.addMillisecondsSince(start)
	return err
}

func (s *sessionSamples) print(title string) {
	fmt.Printf("\nA remote browser's session with no profile, %s (medians)\n", title)
	s.create.print("Create", "ms")
	s.connect.print("Connect over CDP, and open a tab", "ms")
	s.navigate.print("Navigate", "ms")
	s.release.print("Release: disconnect and delete", "ms")
	s.sum.print("All four", "ms")
}
