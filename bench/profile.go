package main

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"strings"
	"time"

	"cubby/client"
	"cubby/examples/demoshop"
)

//go:embed first_action.py
var firstActionScript string

// actionSamples are the times from a create until the create returns, and until a script has read the page.
type actionSamples struct{ create, action samples }

// firstAction is a writer that adds a sample at its first write, and keeps all the text.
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

// measure adds one sample of each kind. The mode is the argument of first_action.py.
func (s *actionSamples) measure(
	ctx context.Context, c *client.Client, request client.CreateRequest, mode string,
) error {
	output := &firstAction{start: time.Now(), into: &s.action}
	return withSandbox(ctx, c, request, func(made client.Sandbox) error {
		s.create.addSince(output.start)
		script := client.ExecRequest{Cmd: "python3 - " + mode, Stdin: firstActionScript}
		if _, err := c.ExecStream(ctx, made.ID, script, output, os.Stderr); err != nil {
			return err
		}
		if got := strings.TrimSpace(output.text.String()); got != demoshop.Invoices()[0].Number {
			return fmt.Errorf("the script read %q from the page", got)
		}
		return nil
	})
}

// benchProfile compares a profile's forks with a new sandbox that logs in by itself.
func benchProfile(ctx context.Context, server *testbed, rounds int) error {
	return server.withProfile(ctx, "trusted", 3600, func() error {
		return server.withProfile(ctx, "checked", 0, func() error {
			return compareLogins(ctx, server.Client, server.shop.URL(), rounds)
		})
	})
}

func compareLogins(ctx context.Context, c *client.Client, url string, rounds int) error {
	withPassword := client.CreateRequest{
		Network: &client.Network{Allow: []string{url}},
		Env:     map[string]string{"SHOP_URL": url, "SHOP_USER": demoshop.User, "SHOP_PASSWORD": demoshop.Password},
	}
	var built samples
	var afresh, trusted, checked actionSamples
	for range rounds {
		if err := afresh.measure(ctx, c, withPassword, "login"); err != nil {
			return err
		}
		if err := trusted.measure(ctx, c, client.CreateRequest{Profile: "trusted"}, "read"); err != nil {
			return err
		}
		if err := checked.measure(ctx, c, client.CreateRequest{Profile: "checked"}, "read"); err != nil {
			return err
		}
		start := time.Now()
		if _, err := c.LoginProfile(ctx, "checked", false); err != nil {
			return err
		}
		built.addSince(start)
	}
	fmt.Println("\nFrom asking for a sandbox until a Playwright script has read a logged-in page (medians)")
	for _, row := range []struct {
		name string
		actionSamples
	}{
		{"A new sandbox that logs in", afresh},
		{"A profile's fork that trusts the last check", trusted},
		{"A profile's fork that checks", checked},
	} {
		row.action.print(row.name, "s")
		row.create.print("  of which the create", "s")
	}
	built.print("A profile's own login, check and capture", "s")
	fmt.Printf("  %-52s %8.2f x\n", "Checked fork / logging in", checked.action.median()/afresh.action.median())
	return judgeAtMost("Fork / logging in", trusted.action.median()/afresh.action.median(), 1)
}
