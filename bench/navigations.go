package main

import (
	"context"
	"errors"
	"fmt"

	"cubby/client"
)

const (
	navigations = 3000
	// stages is how often the sandbox is measured. A save point shrinks each time that its layers are merged, so each
	// third of the run needs enough of them to span a merge.
	stages = 30
	// stagesPerLine gives a line of output for each 500 navigations.
	stagesPerLine = 5
)

// benchNavigations shows whether a sandbox that works for long keeps growing.
func benchNavigations(ctx context.Context, server *testbed, _ int) error {
	site := server.shopArchive()
	return server.withProfile(ctx, site, func(fork client.CreateRequest) error {
		return withSandbox(ctx, server.Client, fork, func(made client.Sandbox) error {
			return measureGrowth(ctx, server, site, made.ID)
		})
	})
}

func measureGrowth(ctx context.Context, server *testbed, site website, id string) error {
	fmt.Println("\nOne sandbox that loads the shop's 150 rows again and again, by browser calls")
	calls := goClient{server.Client, id}
	var memory, saved samples
	for stage := range stages {
		var times samples
		for range navigations / stages {
			milliseconds, err := site.timeVisit(ctx, calls)
			if err != nil {
				return err
			}
			times.add(milliseconds)
		}
		if err := site.verifyLoggedIn(ctx, calls); err != nil {
			return err
		}
		memory.add(costOf(server.MachineDir(id)).withMemoryFiles())
		// A snapshot stores what a save point would. Hibernation would end the machine that is being measured.
		snapshot, err := server.Client.CreateSnapshot(ctx, id, client.SnapshotRequest{TTLSeconds: 60})
		if err != nil {
			return err
		}
		saved.add(float64(snapshot.TotalBytes) / mib)
		if (stage+1)%stagesPerLine != 0 {
			continue
		}
		fmt.Printf("  After %4d: memory %.0f MiB; save point %.1f MiB, of which %.1f are new; a navigation %.0f ms\n",
			(stage+1)*navigations/stages, memory[stage], saved[stage], float64(snapshot.SizeBytes)/mib, times.median())
	}
	return errors.Join(
		judgeAtMost("Memory: last third / middle third", lastThirdOverMiddle(memory), 1.1),
		judgeAtMost("Save point: last third / middle third", lastThirdOverMiddle(saved), 1.1))
}

func lastThirdOverMiddle(s samples) float64 {
	third := len(s) / 3
	return s[2*third:].median() / s[third:2*third].median()
}
