package main

import (
	"context"
	"time"
)

// restTime lets a browser finish what the last action left it to do, before the next action is timed.
const restTime = 50 * time.Millisecond

// A measurement does something once, verifies the result, and returns the milliseconds that count.
type measurement func(ctx context.Context) (float64, error)

// inTurns takes count samples of each measurement, one of each in turn, so that drift affects all alike.
// Before those, it takes one turn that only warms the caches.
func inTurns(ctx context.Context, count int, measurements ...measurement) ([]samples, error) {
	taken := make([]samples, len(measurements))
	for turn := range count + 1 {
		for i, measure := range measurements {
			time.Sleep(restTime)
			milliseconds, err := measure(ctx)
			if err != nil {
				return nil, err
			}
			if turn > 0 {
				taken[i].add(milliseconds)
			}
		}
	}
	return taken, nil
}
