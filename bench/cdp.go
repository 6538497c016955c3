package main

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"os/exec"

	"cubby/client"
)

//go:embed round_trip.py
var roundTripScript string

// benchCDP runs one client against one browser, alternately inside the guest and from the host through the server.
func benchCDP(ctx context.Context, server *testbed, rounds int) error {
	var direct, through samples
	err := withSandbox(ctx, server.Client, offlineRequest("browser"), func(made client.Sandbox) error {
		for range rounds {
			printed, err := execute(ctx, server.Client, made.ID, client.ExecRequest{Cmd: "python3 -", Stdin: roundTripScript})
			if err != nil {
				return err
			}
			if err := direct.addPrinted(printed); err != nil {
				return err
			}
			if err := timeRoundTripsFromHost(ctx, made.CDPURL, &through); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	fmt.Println("\nA CDP round trip to a page (medians of each round's 300)")
	direct.print("Direct, inside the sandbox", "ms")
	through.print("From the host, through Cubby", "ms")
	added := through.median() - direct.median()
	ratio := through.median() / direct.median()
	name := fmt.Sprintf("Through Cubby / direct, which adds %.2f ms", added)
	return judge(name, ratio, "at most 1.1, or 1 ms added", ratio <= 1.1 || added <= 1)
}

func timeRoundTripsFromHost(ctx context.Context, cdpURL string, into *samples) error {
	script := exec.CommandContext(ctx, "python3", "-c", roundTripScript)
	script.Env = append(os.Environ(), "CDP_URL="+cdpURL)
	script.Stderr = os.Stderr
	printed, err := script.Output()
	if err != nil {
		return fmt.Errorf("run the CDP client on the host: %w", err)
	}
	return into.addPrinted(string(printed))
}
