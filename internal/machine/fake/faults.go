package fake

import (
	"context"
	"slices"
	"sync"

	"cubby/internal/guest/proto/wire"
)

// Step is a call on the driver, on a machine or on an agent, which a test can count, fail or hold up.
type Step string

// The steps of the driver and its machines. Call gives those of the agent.
const (
	Boot    Step = "boot"
	Restore Step = "restore"
	Adopt   Step = "adopt"
	Pause   Step = "pause"
	Resume  Step = "resume"
	Capture Step = "capture"
	Destroy Step = "destroy"
	// AnyStep matches every step.
	AnyStep Step = "any"
)

// Call returns the step for one of the agent's calls. A *wire.Failure from its hook reaches the server unchanged.
func Call(op wire.Op) Step { return Step("agent " + op) }

// Hook runs before a step. If it returns an error, the step fails with that error and does nothing.
type Hook func(ctx context.Context, m *Machine) error

type interceptor struct {
	step Step
	hook Hook
}

// Intercept runs hook before each such step, until undo.
func (d *Driver) Intercept(step Step, hook Hook) (undo func()) {
	added := &interceptor{step, hook}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.interceptors = append(d.interceptors, added)
	return func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.interceptors = slices.DeleteFunc(d.interceptors, func(other *interceptor) bool { return other == added })
	}
}

// Fail makes each such step fail, until undo.
func (d *Driver) Fail(step Step, err error) (undo func()) {
	return d.Intercept(step, func(context.Context, *Machine) error { return err })
}

// FailOnce makes the next such step fail.
func (d *Driver) FailOnce(step Step, err error) {
	var once sync.Once
	d.Intercept(step, func(context.Context, *Machine) (failure error) {
		once.Do(func() { failure = err })
		return failure
	})
}

// Hold makes each such step wait until release, or until its context ends.
func (d *Driver) Hold(step Step) (release func()) {
	released := make(chan struct{})
	undo := d.Intercept(step, func(ctx context.Context, _ *Machine) error {
		select {
		case <-released:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	})
	return sync.OnceFunc(func() {
		undo()
		close(released)
	})
}

// Count returns how often a step has been tried.
func (d *Driver) Count(step Step) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.counts[step]
}

// intercept counts a step, and runs its hooks.
func (d *Driver) intercept(ctx context.Context, step Step, m *Machine) error {
	d.mu.Lock()
	d.counts[step]++
	interceptors := slices.Clone(d.interceptors)
	d.mu.Unlock()
	for _, interceptor := range interceptors {
		if interceptor.step != step && interceptor.step != AnyStep {
			continue
		}
		if err := interceptor.hook(ctx, m); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}
