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

// benchAsleep measures how much the snapshots' folder grows for a hibernated sandbox that is on the shop's orders page.
func benchAsleep(ctx context.Context, server *rig, rounds int) error {
	c, url := server.Client, server.shop.URL()
	logIn := func(id string) error {
		_, err := c.Navigate(ctx, id, client.NavigateRequest{URL: url + "/login"})
		_, userErr := c.Type(ctx, id, client.TypeRequest{Element: client.Element{Selector: "#email"}, Text: demoshop.User})
		_, passwordErr := c.Type(ctx, id, client.TypeRequest{Element: client.Element{Selector: "#password"}, Text: demoshop.Password, Submit: true})
		return errors.Join(err, userErr, passwordErr)
	}
	var own, forked samples
	err := server.withProfile(ctx, "asleep", 3600, func() (err error) {
		for i := 0; i < rounds && err == nil; i++ {
			err = errors.Join(
				measureAsleep(ctx, server, client.CreateRequest{Network: &client.Network{Allow: []string{url}}}, logIn, &own),
				measureAsleep(ctx, server, client.CreateRequest{Profile: "asleep"}, func(string) error { return nil }, &forked))
		}
		return err
	})
	if err != nil {
		return err
	}
	fmt.Println("\nThe disk that a hibernated, logged-in sandbox adds; it has no process (medians)")
	own.print("One that logged in itself", "MiB")
	forked.print("A profile's fork, beyond what all its forks share", "MiB")
	return judgeAtMost("The first / 10 MiB", own.median()/10, 1)
}

func measureAsleep(ctx context.Context, server *rig, request client.CreateRequest, prepare func(id string) error, into *samples) error {
	c, folder := server.Client, filepath.Join(server.DataDir(), "snapshots")
	return fromRequest(ctx, c, request, func(made client.Sandbox) error {
		if err := prepare(made.ID); err != nil {
			return err
		}
		if page, err := c.Navigate(ctx, made.ID, client.NavigateRequest{URL: server.shop.URL() + "/orders"}); err != nil || page.URL != server.shop.URL()+"/orders" {
			return errors.Join(err, errors.New("the sandbox is not logged in"))
		}
		before, beforeErr := disk.Used(folder)
		_, err := c.Hibernate(ctx, made.ID, client.HibernateRequest{})
		after, afterErr := disk.Used(folder)
		if *into = append(*into, float64(after-before)/mib); len(fixture.ProcessesIn(server.MachineDir(made.ID))) > 0 {
			return errors.New("a hibernated sandbox has a process")
		}
		return errors.Join(err, beforeErr, afterErr)
	})
}
