package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strings"

	"cubby/client"
)

//go:embed kernel_costs.py
var kernelCostsScript string

// kernelCosts are what the script prints, in order.
var kernelCosts = []string{"A system call", "Waking another process", "Touching a fresh page of shared memory"}

// benchKernel compares a guest's kernel with the host's, at what a browser does most. It has no goal: it shows
// what is left when Cubby's own code costs nothing.
func benchKernel(ctx context.Context, server *testbed, rounds int) error {
	inGuest, onHost := make([]samples, len(kernelCosts)), make([]samples, len(kernelCosts))
	err := withOfflineSandbox(ctx, server.Client, "browser", func(id string) error {
		for range 3 * rounds {
			request := client.ExecRequest{Cmd: "python3 -", Stdin: kernelCostsScript}
			fromGuest, guestErr := execute(ctx, server.Client, id, request)
			fromHost, hostErr := server.command(ctx, inCheckout(python), "-c", kernelCostsScript).Output()
			if err := errors.Join(guestErr, hostErr); err != nil {
				return err
			}
			if err := errors.Join(addEach(inGuest, fromGuest), addEach(onHost, string(fromHost))); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	fmt.Println("\nThe kernel's costs (medians)")
	for i, name := range kernelCosts {
		inGuest[i].print(name+": guest", "µs")
		onHost[i].print(name+": host", "µs")
	}
	return nil
}

// addEach adds a line's numbers, one to each of the samples.
func addEach(into []samples, line string) error {
	numbers := strings.Fields(line)
	if len(numbers) != len(into) {
		return fmt.Errorf("a script printed %q, and not %d numbers", line, len(into))
	}
	for i, number := range numbers {
		if err := into[i].addPrinted(number); err != nil {
			return err
		}
	}
	return nil
}
