package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"cubby/client"
)

// Each round adds this much budget, and this many forks. The default of 5 rounds gives 60 forks in 10,000 MiB.
const budgetPerRoundMB, forksPerRound = 2000, 12

// busyScript is the task that every fork gets. Playwright runs in the guest, which is the costliest way to browse.
const busyScript = `import os
from playwright.sync_api import sync_playwright
with sync_playwright() as p:
    page = p.chromium.connect_over_cdp(os.environ["CUBBY_CDP_URL"], timeout=0).contexts[0].new_page()
    page.set_default_timeout(0)
    page.goto(os.environ["URL"])
    page.screenshot()`

// benchAdmission fills a memory budget with idle forks, and then gives all of them a browser task at once.
func benchAdmission(ctx context.Context, server *testbed, rounds int) error {
	run := admissionRun{page: server.shop.URL() + "/login", wanted: forksPerRound * rounds}
	budget := strconv.Itoa(budgetPerRoundMB * rounds)
	fmt.Printf("\n%d forks at once in a budget of %s MiB, and then a browser task in each at once\n", run.wanted, budget)
	return server.withFlags([]string{"--memory-budget-mb", budget}, func() error {
		run.c = server.Client // a restart makes a new client
		snapshotID, err := run.snapshotOpenPage(ctx, server.shop.URL())
		if err != nil {
			return err
		}
		err = run.measure(ctx, snapshotID)
		return errors.Join(err, run.c.DeleteSnapshot(ctx, snapshotID))
	})
}

type admissionRun struct {
	c      *client.Client
	page   string
	wanted int
}

func (r admissionRun) snapshotOpenPage(ctx context.Context, origin string) (snapshotID string, err error) {
	request := client.CreateRequest{Network: &client.Network{Allow: []string{origin}}}
	err = withSandbox(ctx, r.c, request, func(made client.Sandbox) error {
		if _, err := r.c.Navigate(ctx, made.ID, client.NavigateRequest{URL: r.page}); err != nil {
			return err
		}
		snapshot, err := r.c.CreateSnapshot(ctx, made.ID, client.SnapshotRequest{})
		snapshotID = snapshot.ID
		return err
	})
	return snapshotID, err
}

func (r admissionRun) measure(ctx context.Context, snapshotID string) (err error) {
	start := time.Now()
	forks, refusals := createAtOnce(ctx, r.c, client.CreateRequest{FromSnapshot: snapshotID, TTLSeconds: 3600}, r.wanted)
	defer func() { err = errors.Join(err, deleteEach(ctx, r.c, forks)) }()
	printFigure("Admitted", len(forks), fmt.Sprintf("in %.0f s (goal: %d)", time.Since(start).Seconds(), r.wanted))
	// A file in memory shows later that the fork has kept its state.
	for _, fork := range forks {
		if _, err := execute(ctx, r.c, fork.ID, client.ExecRequest{Cmd: "touch /dev/shm/" + fork.ID}); err != nil {
			return err
		}
	}
	idle, err := hostCapacity(ctx, r.c)
	if err != nil {
		return err
	}
	printFigure("Awake while idle", idle.Machines, fmt.Sprintf("holding %d MiB", idle.MemoryUsedMB))

	start = time.Now()
	stopWatching := watchPeakMemory(ctx, r.c)
	failures := atOnce(len(forks), func(i int) error { return r.runTask(ctx, forks[i].ID) })
	peakMB := stopWatching()
	printFigure("Tasks that failed", len(failures), fmt.Sprintf("in %.0f s (goal: 0)", time.Since(start).Seconds()))
	printFigure("Peak memory", int(peakMB), "MiB")
	killed := r.reportEvents(ctx, forks)
	lost := atOnce(len(forks), func(i int) error {
		_, err := execute(ctx, r.c, forks[i].ID, client.ExecRequest{Cmd: "test -e /dev/shm/" + forks[i].ID})
		return err
	})
	printFigure("Forks that lost their state", len(lost), "(goal: 0)")
	return errors.Join(slices.Concat(refusals, failures, lost, []error{killed})...)
}

func (r admissionRun) runTask(ctx context.Context, id string) error {
	request := client.ExecRequest{
		Cmd: "python3 -", Stdin: busyScript, Env: map[string]string{"URL": r.page}, TimeoutSeconds: 600,
	}
	_, err := execute(ctx, r.c, id, request)
	return err
}

// reportEvents prints how the host made room, and returns an error if it killed a fork.
func (r admissionRun) reportEvents(ctx context.Context, forks []client.Sandbox) error {
	counts := map[string]int{}
	for _, fork := range forks {
		events, err := r.c.ListEvents(ctx, fork.ID)
		if err != nil {
			return err
		}
		for _, event := range events {
			counts[event.Type]++
		}
	}
	killed := counts["evicted"] + counts["crashed"] + counts["failed"]
	printFigure("Hibernations", counts["hibernated"], "")
	printFigure("Forks that were killed", killed, "(goal: 0)")
	if killed > 0 {
		return fmt.Errorf("%d forks were killed", killed)
	}
	return nil
}

// watchPeakMemory samples the memory of all machines together, until stop is called.
func watchPeakMemory(ctx context.Context, c *client.Client) (stop func() (peakMB int64)) {
	ctx, cancel := context.WithCancel(ctx)
	result := make(chan int64)
	go func() {
		var peakMB int64
		for ctx.Err() == nil {
			capacity, _ := hostCapacity(ctx, c) // a failed sample counts as 0
			peakMB = max(peakMB, capacity.MemoryUsedMB)
			time.Sleep(200 * time.Millisecond)
		}
		result <- peakMB
	}()
	return func() int64 {
		cancel()
		return <-result
	}
}

// benchPooledBursts repeats a burst of creates on a server with the default pool.
func benchPooledBursts(ctx context.Context, server *testbed, rounds int) error {
	fmt.Printf("\nBursts of %d creates with the default pool, each after the pool has refilled\n", burstSize)
	return server.withFlags([]string{"--pool", "auto"}, func() error {
		c := server.Client
		for round := range rounds + 1 {
			start := time.Now()
			sandboxes, refusals := createAtOnce(ctx, c, client.CreateRequest{}, burstSize)
			note := fmt.Sprintf("in %.2f s", time.Since(start).Seconds())
			if err := errors.Join(errors.Join(refusals...), deleteEach(ctx, c, sandboxes)); err != nil {
				return err
			}
			pooled := len(slices.DeleteFunc(sandboxes, func(s client.Sandbox) bool { return s.BootMode != "pool" }))
			printFigure(fmt.Sprintf("From the pool in burst %d", round+1), pooled, note)
			if round > 0 && pooled < burstSize {
				return fmt.Errorf("the pool served %d of a repeated burst, and the goal is %d", pooled, burstSize)
			}
			if err := server.awaitPool(ctx, burstSize); err != nil {
				return err
			}
		}
		return nil
	})
}

func printFigure(name string, figure int, note string) {
	fmt.Printf("  %-52s %8d %s\n", name, figure, note)
}
