package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"cubby/client"
	"cubby/examples/demoshop"
)

//go:embed first_action.py
var firstActionScript string

// actionSamples are the times from a create until it returns, and until a script has read the page.
type actionSamples struct{ create, action samples }

type firstAction struct {
	start time.Time
	into  *samples
	text  strings.Builder
}

func (a *firstAction) Write(data []byte) (int, error) {
	if a.text.Len() == 0 {
		a.into.addSince(a.start)
	}
	return a.text.Write(data)
}

func (s *actionSamples) take(ctx context.Context, c *client.Client, request client.CreateRequest, how string) error {
	output := &firstAction{start: time.Now(), into: &s.action}
	sandbox, err := c.CreateSandbox(ctx, request)
	if err != nil {
		return err
	}
	s.create.addSince(output.start)
	_, err = c.ExecStream(ctx, sandbox.ID, client.ExecRequest{Cmd: "python3 - " + how, Stdin: firstActionScript}, output, os.Stderr)
	if got := strings.TrimSpace(output.text.String()); err == nil && got != demoshop.Invoices()[0].Number {
		err = fmt.Errorf("the script read %q from the page", got)
	}
	return errors.Join(err, c.DeleteSandbox(ctx, sandbox.ID))
}

func benchProfile(ctx context.Context, server *rig, rounds int) error {
	return server.withProfile(ctx, "trusted", 3600, func() error {
		return server.withProfile(ctx, "checked", 0, func() error { return compareLogins(ctx, server.Client, server.shop.URL(), rounds) })
	})
}

func compareLogins(ctx context.Context, c *client.Client, url string, rounds int) (err error) {
	network := &client.Network{Allow: []string{url}}
	var built samples
	var afresh, trusted, checked actionSamples
	env := map[string]string{"SHOP_URL": url, "SHOP_USER": demoshop.User, "SHOP_PASSWORD": demoshop.Password}
	for i := 0; i < rounds && err == nil; i++ {
		err = errors.Join(
			afresh.take(ctx, c, client.CreateRequest{Network: network, Env: env}, "login"),
			trusted.take(ctx, c, client.CreateRequest{Profile: "trusted"}, "read"),
			checked.take(ctx, c, client.CreateRequest{Profile: "checked"}, "read"))
		start := time.Now()
		_, loginErr := c.LoginProfile(ctx, "checked", false)
		built.addSince(start)
		err = errors.Join(err, loginErr)
	}
	if err != nil {
		return err
	}
	fmt.Println("\nFrom asking for a sandbox until a Playwright script has read a logged-in page (medians)")
	for _, row := range []struct {
		name string
		actionSamples
	}{{"A new sandbox that logs in", afresh}, {"A profile's fork that trusts the last check", trusted}, {"A profile's fork that checks", checked}} {
		row.action.print(row.name, "s")
		row.create.print("  of which the create", "s")
	}
	built.print("A profile's own login, check and capture", "s")
	fmt.Printf("  %-52s %8.2f x\n", "Checked fork / logging in", checked.action.median()/afresh.action.median())
	return judgeAtMost("Fork / logging in", trusted.action.median()/afresh.action.median(), 1)
}
