// Package standalone is the fleet of a server that is by itself.
//
// Each package that needs something of other hosts declares a small interface for it. The server passes either its
// fleet.Member or the value here, so no package asks whether there is a fleet.
package standalone

import (
	"context"
	"time"
)

// Fleet has no other hosts: its lease never ends, its locks are always free, and there is nobody to notify.
type Fleet struct{}

// Leased is always true.
func (Fleet) Leased() bool { return true }

// Draining is always false.
func (Fleet) Draining() bool { return false }

// Elsewhere is false of every host's name.
func (Fleet) Elsewhere(string) bool { return false }

// Gone is true of every other host's name.
func (Fleet) Gone(context.Context, string) bool { return true }

// Interval is how often to look for changes by other hosts. There are none, so it is long.
func (Fleet) Interval() time.Duration { return time.Hour }

// Lock succeeds at once.
func (Fleet) Lock(context.Context, string) (unlock func(), err error) { return func() {}, nil }

// TryLock succeeds at once.
func (Fleet) TryLock(context.Context, string) (unlock func(), err error) { return func() {}, nil }

// Notify does nothing.
func (Fleet) Notify(_ context.Context, _ []string, _, _ string) error { return nil }

// OnNotice does nothing, since no notice ever arrives.
func (Fleet) OnNotice(string, func(ctx context.Context, subject string) error) {}
