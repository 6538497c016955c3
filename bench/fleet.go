package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"cubby/client"
	"cubby/e2e/fixture"
	"cubby/internal/machine/image"
)

// benchFleet has servers of its own, in network namespaces, and so runs this program again there.
func benchFleet(ctx context.Context, driver, programs string, rounds int) (err error) {
	if why := fixture.WhyNoFleet(); why != nil {
		fmt.Println("Skipping the fleet:", why)
		return nil
	}
	if !fixture.InHub() {
		if _, err := fixture.Image(image.Browser); err != nil {
			return err
		}
		return fixture.EnterHub()
	}
	backends, err := fixture.StartBackends()
	defer func() { err = errors.Join(err, backends.Close()) }()
	home, homeErr := os.MkdirTemp("/var/tmp", "cubby-bench-")
	programs, pathErr := filepath.Abs(programs)
	if err := errors.Join(err, homeErr, pathErr); err != nil {
		return err
	}
	defer os.RemoveAll(home)
	fleet, err := backends.NewFleet(programs, home, "--driver", driver)
	if err != nil {
		return err
	}
	return errors.Join(benchCrossHost(ctx, fleet, rounds), fleet.Close(), benchManyRecords(ctx, backends.Postgres, 200*rounds))
}

// benchCrossHost forks two like sandboxes in turns: one on its own host, and one on the other.
func benchCrossHost(ctx context.Context, fleet *fixture.Fleet, rounds int) error {
	here, err := fleet.Add(ctx, "here", "browser")
	if err == nil {
		_, err = fleet.Add(ctx, "there", "browser")
	}
	if err == nil {
		_, err = describeHost(ctx, here)
	}
	if err != nil {
		return err
	}
	c, times, layers := here.Client, map[string]*samples{"here": {}, "there": {}}, int64(0)
	// It also waits for the uploads, so that no fork queues behind the last.
	received := func() (int64, error) {
		for ; ; time.Sleep(50 * time.Millisecond) {
			if hosts, err := c.ListHosts(ctx); err != nil {
				return 0, err
			} else if hosts[0].Bucket.Uploads == 0 {
				return hosts[1].Bucket.ReceivedBytes, nil
			}
		}
	}
	before, err := received()
	for round := 0; round < 2*rounds && err == nil; round++ {
		to := []string{"here", "there"}[round%2]
		var layer int64
		if layer, err = forkOn(ctx, c, to, times[to]); to == "there" {
			layers += layer
		}
		if err == nil {
			_, err = received()
		}
	}
	after, afterErr := received()
	if err := errors.Join(err, afterErr); err != nil {
		return err
	}
	fmt.Printf("\nA live fork of a sandbox with a page open, until a command has run (layers of %.1f MiB)\n", float64(layers)/float64(rounds)/(1<<20))
	times["here"].print("On its own host", "s")
	times["there"].print("On another", "s")
	return errors.Join(judgeAtMost("Another / its own", times["there"].median()/times["here"].median(), 3), judgeAtMost("Bytes fetched / the layer", float64(after-before)/float64(layers), 1.2))
}

func forkOn(ctx context.Context, c *client.Client, host string, into *samples) (layerBytes int64, err error) {
	parent, err := c.CreateSandbox(ctx, client.CreateRequest{Host: "here"})
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, c.DeleteSandbox(ctx, parent.ID)) }()
	if _, err := c.Navigate(ctx, parent.ID, client.NavigateRequest{URL: "about:blank"}); err != nil {
		return 0, err
	}
	start := time.Now()
	fork, err := c.Fork(ctx, parent.ID, client.ForkRequest{Host: host})
	if err != nil {
		return 0, err
	}
	_, err = execute(ctx, c, fork.Sandbox.ID, client.ExecRequest{Cmd: "true"})
	into.addSince(start)
	snapshot, snapshotErr := c.GetSnapshot(ctx, fork.SnapshotID)
	return snapshot.TotalBytes, errors.Join(err, snapshotErr, c.DeleteSandbox(ctx, fork.Sandbox.ID))
}
