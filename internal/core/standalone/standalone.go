// Package standalone is the fleet of a server that is by itself.
//
// Each package that needs something of other hosts declares a small interface for it. The server passes either its
// fleet.Member or the value here, so no package asks whether there is a fleet.
package standalone

import (
	"context"
	"time"

	"cubby/internal/core"
)

var errNoFleet = core.Errorf(core.CodeConflict, "this server is by itself; a fleet needs --database and --bucket")

// Fleet has no other hosts: its lease never ends, its locks are always free, and there is nobody to notify.
type Fleet struct {
	// Name is the server's host name. Only ShownHost and CheckWantedHost use it.
	Name string
}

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

// HandleCall does nothing, since no call ever arrives.
func (Fleet) HandleCall(string, func(ctx context.Context, request []byte) (any, error)) {}

// SendCall fails.
func (Fleet) SendCall(_ context.Context, _, _ string, _, _ any) error { return errNoFleet }

// OtherHosts is always empty.
func (Fleet) OtherHosts() []string { return nil }

// ListHosts is always empty: no database has a record of this host.
func (Fleet) ListHosts(context.Context) ([]core.Host, error) { return nil, nil }

// SetDraining fails.
func (Fleet) SetDraining(context.Context, string, bool) error { return errNoFleet }

// ForgetHost fails.
func (Fleet) ForgetHost(context.Context, string) error { return errNoFleet }

// ShownHost is this server's name for every sandbox, although the records name no host.
func (f Fleet) ShownHost(string) string { return f.Name }

// CheckWantedHost refuses a request that asks for another host than this one.
func (f Fleet) CheckWantedHost(name string) error {
	if name != "" && name != f.Name {
		return core.Errorf(core.CodeInvalid,
			"there is no host %.80q; this server is by itself, and is named %s", name, f.Name)
	}
	return nil
}
