package hosttest

import (
	"context"
	"time"

	"cubby/internal/core"
	"cubby/internal/host/supervisor"
)

// Logins is a host.Logins for which every login is valid, and no profile is exclusive or pooled.
// A test can embed it, and replace some of its methods.
type Logins struct{}

// PrepareProfile says that the profile is not exclusive.
func (*Logins) PrepareProfile(context.Context, core.Binding) (exclusive bool, err error) {
	return false, nil
}

// LockProfile succeeds at once.
func (*Logins) LockProfile(context.Context, core.Binding) (unlock func(), err error) {
	return func() {}, nil
}

// EnsureLoggedIn finds the login valid.
func (*Logins) EnsureLoggedIn(context.Context, supervisor.Guest) (core.LoginStatus, error) {
	return core.LoginValid, nil
}

// Renew says that the login has been renewed.
func (*Logins) Renew(context.Context, supervisor.Guest) (core.LoginStatus, error) {
	return core.LoginRenewed, nil
}

// Recheck finds the login valid.
func (*Logins) Recheck(context.Context, supervisor.Guest) (supervisor.Recheck, error) {
	return supervisor.Recheck{Status: core.LoginValid}, nil
}

// WriteBack takes nothing from the guest.
func (*Logins) WriteBack(context.Context, supervisor.Guest) error { return nil }

// SnapshotToPool keeps no snapshot ready.
func (*Logins) SnapshotToPool(context.Context, string) (string, error) { return "", nil }

// SnapshotToResetTo returns the snapshot itself.
func (*Logins) SnapshotToResetTo(_ context.Context, _ core.Binding, snapshotID string) (string, error) {
	return snapshotID, nil
}

// noObserver is a host.Observer that counts nothing.
type noObserver struct{}

func (noObserver) Started(string, time.Duration)                    {}
func (noObserver) Captured(core.SnapshotKind, time.Duration, int64) {}
func (noObserver) Ended(core.EventType)                             {}
func (noObserver) Happened(core.EventType)                          {}
