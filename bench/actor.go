package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"cubby/client"
	"cubby/e2e/fixture"
)

// request is one action in a browser. The scripts in workers/ list the actions that they know.
type request struct {
	Action   string `json:"action"`
	URL      string `json:"url"`
	Selector string `json:"selector"`
}

// result is what an action returned, and how long it took as its caller saw it.
type result struct {
	Milliseconds float64 `json:"milliseconds"`
	Text         string  `json:"text"`
	Picture      []byte  `json:"picture"`
}

// An actor is one way to drive a browser, such as Playwright or the Python SDK.
type actor interface {
	do(ctx context.Context, r request) (result, error)
}

// doAll returns the last request's result, with the time of all the requests.
func doAll(ctx context.Context, a actor, requests ...request) (last result, err error) {
	var total float64
	for _, r := range requests {
		last, err = a.do(ctx, r)
		if err != nil {
			return result{}, err
		}
		total += last.Milliseconds
	}
	last.Milliseconds = total
	return last, nil
}

// goClient makes browser calls through the Go client.
type goClient struct {
	client    *client.Client
	sandboxID string
}

func (g goClient) do(ctx context.Context, r request) (got result, err error) {
	var page client.PageText
	start := time.Now()
	switch r.Action {
	case "navigate":
		page.Page, err = g.client.Navigate(ctx, g.sandboxID, client.NavigateRequest{URL: r.URL})
		got.Text = page.URL
	case "click":
		_, err = g.client.Click(ctx, g.sandboxID, client.ClickRequest{Element: client.Element{Selector: r.Selector}})
	case "screenshot":
		got.Picture, err = g.client.Screenshot(ctx, g.sandboxID, client.ScreenshotOptions{})
	case "read":
		page, err = g.client.Markdown(ctx, g.sandboxID, client.ReadOptions{Selector: r.Selector})
		got.Text = page.Text
	default:
		err = fmt.Errorf("the Go client has no action %s", r.Action)
	}
	got.Milliseconds = millisecondsSince(start)
	return got, err
}

// commandLine makes each browser call with a new `cubby browser` process.
type commandLine struct {
	server    *testbed
	sandboxID string
}

func (c commandLine) do(ctx context.Context, r request) (result, error) {
	arguments := map[string][]string{
		"navigate":   {"browser", "open", c.sandboxID, r.URL},
		"click":      {"browser", "click", c.sandboxID, r.Selector},
		"screenshot": {"browser", "screenshot", c.sandboxID, "--out", "-"},
	}
	printed, milliseconds, err := timeCommand(c.server.cubby(ctx, arguments[r.Action]...))
	if r.Action == "screenshot" {
		return result{Milliseconds: milliseconds, Picture: printed}, err
	}
	return result{Milliseconds: milliseconds, Text: strings.TrimSpace(string(printed))}, err
}

// cubby prepares a command of the CLI that uses the testbed's server.
func (t *testbed) cubby(ctx context.Context, arguments ...string) *exec.Cmd {
	return t.command(ctx, filepath.Join(t.Programs, "cubby"), arguments...)
}

// command prepares a program that can find the testbed's server, the SDKs and the stock clients.
func (t *testbed) command(ctx context.Context, program string, arguments ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, program, arguments...)
	command.Env = append(fixture.Environment(t.Home),
		"CUBBY_API="+t.URL,
		"CUBBY_API_KEY="+t.Key,
		"NODE_PATH="+inCheckout(nodeModules),
		"PYTHONPATH="+inCheckout("sdk/python/src"),
		// A guest has such a cache too. It shortens Playwright's start.
		"NODE_COMPILE_CACHE="+filepath.Join(t.Home, "node-cache"))
	return command
}

// inCheckout makes a path absolute. The benchmark runs in the checkout's top folder.
func inCheckout(path string) string {
	top, _ := os.Getwd() // without it, the path stays relative
	return filepath.Join(top, path)
}

// timeCommand runs a command to its end, and returns its standard output.
func timeCommand(command *exec.Cmd) (printed []byte, milliseconds float64, err error) {
	var stderr bytes.Buffer
	command.Stderr = &stderr
	start := time.Now()
	printed, err = command.Output()
	if err != nil {
		return nil, 0, fmt.Errorf("%v: %w\n%s", command.Args, err, &stderr)
	}
	return printed, millisecondsSince(start), nil
}
