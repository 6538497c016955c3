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

// benchFleet starts its own servers in network namespaces, so it runs this program again inside the hub.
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
	if err != nil {
		return err
	}
	if programs, err = filepath.Abs(programs); err != nil {
		return err
	}
	home, err := os.MkdirTemp("/var/tmp", "cubby-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(home)
	fleet, err := backends.NewFleet(programs, home, "--driver", driver)
	if err != nil {
		return err
	}
	crossHostErr := benchCrossHost(ctx, fleet, rounds)
	// The hosts stop first, so that they use no processor during the next benchmark.
	closeErr := fleet.Close()
	recordsErr := benchFleetRecords(ctx, backends.Postgres, 200*rounds)
	return errors.Join(crossHostErr, closeErr, recordsErr)
}

// benchCrossHost forks sandboxes alternately on their own host and on the other host.
func benchCrossHost(ctx context.Context, fleet *fixture.Fleet, rounds int) error {
	here, err := fleet.Add(ctx, "here", "browser")
	if err != nil {
		return err
	}
	if _, err := fleet.Add(ctx, "there", "browser"); err != nil {
		return err
	}
	if _, err := describeHost(ctx, here); err != nil {
		return err
	}
	c := here.Client
	before, err := receivedAfterUploads(ctx, c)
	if err != nil {
		return err
	}
	times := map[string]*samples{"here": {}, "there": {}}
	var layers, after int64
	for range rounds {
		for _, host := range []string{"here", "there"} {
			layer, err := timeForkOn(ctx, c, host, times[host])
			if err != nil {
				return err
			}
			if host == "there" {
				layers += layer
			}
			if after, err = receivedAfterUploads(ctx, c); err != nil {
				return err
			}
		}
	}
	fmt.Printf("\nA live fork of a sandbox with a page open, until a command has run (layers of %.1f MiB)\n",
		float64(layers)/float64(rounds)/mib)
	times["here"].print("On its own host", "s")
	times["there"].print("On another", "s")
	return errors.Join(
		judgeAtMost("Another / its own", times["there"].median()/times["here"].median(), 3),
		judgeAtMost("Bytes fetched / the layer", float64(after-before)/float64(layers), 1.2))
}

// receivedAfterUploads returns how many bytes the second host has fetched. It first waits for the
// first host's uploads, so that no fork queues behind the previous fork.
func receivedAfterUploads(ctx context.Context, c *client.Client) (int64, error) {
	for {
		hosts, err := c.ListHosts(ctx)
		if err != nil {
			return 0, err
		}
		if hosts[0].Bucket.Uploads == 0 {
			return hosts[1].Bucket.ReceivedBytes, nil
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func timeForkOn(ctx context.Context, c *client.Client, host string, into *samples) (layerBytes int64, err error) {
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
	defer func() { err = errors.Join(err, c.DeleteSandbox(ctx, fork.Sandbox.ID)) }()
	if err := runFirstCommand(ctx, c, fork.Sandbox.ID); err != nil {
		return 0, err
	}
	into.addSince(start)
	snapshot, err := c.GetSnapshot(ctx, fork.SnapshotID)
	return snapshot.TotalBytes, err
}
