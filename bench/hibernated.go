package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"cubby/client"
	"cubby/e2e/fixture"
	"cubby/examples/demoshop"
	"cubby/internal/sys/disk"
)

// benchHibernated measures how much the snapshots' folder grows for a hibernated sandbox that is on
// the shop's orders page.
func benchHibernated(ctx context.Context, server *testbed, rounds int) error {
	plain := client.CreateRequest{Network: &client.Network{Allow: []string{server.shop.URL()}}}
	var own, forked samples
	err := server.withProfile(ctx, server.shopOrders(), func(fork client.CreateRequest) error {
		for range rounds {
			if err := measureHibernated(ctx, server, plain, &own); err != nil {
				return err
			}
			if err := measureHibernated(ctx, server, fork, &forked); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	fmt.Println("\nThe disk that a hibernated, logged-in sandbox adds; it has no process (medians)")
	own.print("One that logged in itself", "MiB")
	forked.print("A profile's fork, beyond what all its forks share", "MiB")
	return judgeAtMost("The first / 10 MiB", own.median()/10, 1)
}

// measureHibernated adds one sample. A sandbox with no profile logs in first.
func measureHibernated(ctx context.Context, server *testbed, request client.CreateRequest, into *samples) error {
	c := server.Client
	folder := filepath.Join(server.DataDir(), "snapshots")
	orders := server.shop.URL() + "/orders"
	return withSandbox(ctx, c, request, func(made client.Sandbox) error {
		if request.Profile == "" {
			if err := logIn(ctx, c, made.ID, server.shop.URL()); err != nil {
				return fmt.Errorf("log in to the shop: %w", err)
			}
		}
		page, err := c.Navigate(ctx, made.ID, client.NavigateRequest{URL: orders})
		if err != nil {
			return err
		}
		if page.URL != orders {
			return errors.New("the sandbox is not logged in")
		}
		before, err := disk.Used(folder)
		if err != nil {
			return err
		}
		if _, err := c.Hibernate(ctx, made.ID, client.HibernateRequest{}); err != nil {
			return err
		}
		after, err := disk.Used(folder)
		if err != nil {
			return err
		}
		if len(fixture.ProcessesIn(server.MachineDir(made.ID))) > 0 {
			return errors.New("a hibernated sandbox has a process")
		}
		into.add(float64(after-before) / mib)
		return nil
	})
}

func logIn(ctx context.Context, c *client.Client, id, shopURL string) error {
	if _, err := c.Navigate(ctx, id, client.NavigateRequest{URL: shopURL + "/login"}); err != nil {
		return err
	}
	for _, field := range []client.TypeRequest{
		{Element: client.Element{Selector: "#email"}, Text: demoshop.User},
		{Element: client.Element{Selector: "#password"}, Text: demoshop.Password, Submit: true},
	} {
		if _, err := c.Type(ctx, id, field); err != nil {
			return err
		}
	}
	return nil
}
