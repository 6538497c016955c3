package main

import (
	"context"
	_ "embed"
	"fmt"
	"strconv"
	"strings"
	"time"

	"cubby/client"
	"cubby/e2e/fixture"
)

//go:embed first_page.py
var firstPageScript string

type browserSamples struct{ page, task, memory samples }

// benchBrowsers compares the two resident browsers. It has no goal: it shows which should be the default.
func benchBrowsers(ctx context.Context, server *testbed, rounds int) error {
	if err := buildTemplate(ctx, server.Client, client.TemplateSpec{Name: "full", Browser: "full"}); err != nil {
		return err
	}
	templates := []string{"browser", "full"}
	results := make([]browserSamples, len(templates))
	for range rounds {
		for i, template := range templates {
			if err := results[i].measure(ctx, server, template); err != nil {
				return err
			}
		}
	}
	for i, title := range []string{"Headless shell", "Full Chromium"} {
		fmt.Printf("\n%s, resident in a new sandbox (medians)\n", title)
		results[i].page.print("Attach, load a page, take a screenshot", "s")
		results[i].task.print("The same from create, with Playwright's start", "s")
		results[i].memory.print("The VMM's private memory afterwards", "MiB")
	}
	return nil
}

func (s *browserSamples) measure(ctx context.Context, server *testbed, template string) error {
	start := time.Now()
	return withOfflineSandbox(ctx, server.Client, template, func(id string) error {
		output, err := execute(ctx, server.Client, id, client.ExecRequest{Cmd: "python3 -", Stdin: firstPageScript})
		if err != nil {
			return err
		}
		s.task.addSince(start)
		if err := s.page.addPrinted(output); err != nil {
			return err
		}
		var kilobytes float64
		for _, pid := range fixture.ProcessesIn(server.MachineDir(id)) {
			size, err := strconv.ParseFloat(strings.TrimSuffix(fixture.ProcessStatus(pid, "RssAnon"), " kB"), 64)
			if err != nil {
				return fmt.Errorf("read the memory of process %d: %w", pid, err)
			}
			kilobytes += size
		}
		s.memory.add(kilobytes / 1024)
		return nil
	})
}
