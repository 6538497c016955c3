package fleet

// This file routes the requests about one sandbox. A request that wakes a sandbox may first move it to a better host.

import (
	"context"
	"errors"
	"fmt"
	"time"

	"cubby/internal/core"
	"cubby/internal/storage/store"
)

// How long a wake waits for its sandbox to be uploaded, so that another host can take the sandbox.
const (
	// requiredMoveTimeout applies if the sandbox must run on another host.
	requiredMoveTimeout = time.Minute
	// optionalMoveTimeout applies if another host would only be better.
	optionalMoveTimeout = 2 * time.Second
)

// Access says what a request needs of its sandbox.
type Access int

const (
	// RecordOnly needs only the database. The sandbox's host answers if it can, and otherwise any host.
	RecordOnly Access = iota + 1
	// NoWake needs the sandbox's host, and never wakes or moves the sandbox.
	NoWake
	// Wakes needs the guest, and so wakes a hibernated sandbox. It does not start a paused one.
	Wakes
	// Resumes starts a paused sandbox, and no other.
	Resumes
	// SavedState needs the sandbox's saved state, even that of a paused sandbox: it copies or resets the sandbox.
	SavedState
)

// needsStart reports whether a sandbox that has no machine must be on a host that could start it.
func (a Access) needsStart(sandbox core.Sandbox) bool {
	switch a {
	case SavedState:
		return true
	case Resumes:
		return sandbox.IsPaused()
	case Wakes:
		return !sandbox.IsPaused()
	default:
		return false
	}
}

// Releaser gives up this host's hibernated sandboxes. The registry of supervisors implements it.
type Releaser interface {
	// Release reports false if the sandbox has woken, or if its upload takes longer than timeout.
	Release(ctx context.Context, tenant, id string, timeout time.Duration) (released bool)
}

// Sandbox is the target of a request about a sandbox that exists.
type Sandbox struct {
	// Tenant is the caller's. It is empty if the caller has a token, which only the sandbox's host checks.
	Tenant string
	ID     string
	Access Access
	// WantedHost is the host on which the caller has asked to wake the sandbox, if any.
	WantedHost string
}

func (s Sandbox) locate(ctx context.Context, r Router) (string, error) {
	sandbox, err := r.Needs.Records.Sandbox(ctx, s.ID)
	if err != nil {
		return "", err
	}
	if s.Tenant != "" && s.Tenant != sandbox.Tenant {
		return "", nil
	}
	// Only a sandbox's own host may move it.
	if sandbox.Status != core.Hibernated || r.Member.Elsewhere(sandbox.Host) || s.Access == RecordOnly {
		return sandbox.Host, nil
	}
	if s.Access.needsStart(sandbox) {
		return r.placeToStart(ctx, sandbox, s.WantedHost)
	}
	// A sandbox that awaits recovery is left to the Rebalancer, which also starts it.
	if sandbox.Host != "" || sandbox.RecoverTo == core.Running {
		return sandbox.Host, nil
	}
	return r.placeOrphan(ctx, sandbox)
}

// placeOrphan gives a host to a sandbox that has none, for a request that does not start the sandbox.
func (r Router) placeOrphan(ctx context.Context, sandbox core.Sandbox) (string, error) {
	chosen, err := r.Member.Place(ctx, r.Needs.OfWake(ctx, sandbox))
	if err != nil {
		return "", nil //nolint:nilerr // the request needs no machine, so this host can serve it
	}
	if err := r.assign(ctx, sandbox.ID, chosen); err != nil {
		return "", err
	}
	return r.hostAfterMove(ctx, sandbox.ID, chosen)
}

// placeToStart chooses the host on which a sandbox starts, and moves the sandbox there.
// The sandbox is hibernated, and is this host's or has no host.
func (r Router) placeToStart(ctx context.Context, sandbox core.Sandbox, wantedHost string) (string, error) {
	need := r.Needs.OfWake(ctx, sandbox).On(wantedHost)
	need.Holder = sandbox.Host
	isHere := sandbox.Host != ""
	mayStay := isHere && need.Host == ""
	chosen, err := r.Member.Place(ctx, need)
	switch {
	case err != nil && mayStay:
		return "", nil // the start is tried here, and says why if it fails
	case err != nil:
		return "", err
	case chosen == sandbox.Host:
		return chosen, nil
	}
	if isHere && !r.Sandboxes.Release(ctx, sandbox.Tenant, sandbox.ID, r.moveTimeout(need)) {
		if mayStay {
			return "", nil
		}
		return r.hostAfterMove(ctx, sandbox.ID, chosen)
	}
	if err := r.assign(ctx, sandbox.ID, chosen); err != nil {
		return "", err
	}
	return r.hostAfterMove(ctx, sandbox.ID, chosen)
}

func (r Router) moveTimeout(need Need) time.Duration {
	if need.Host != "" || r.Member.Draining() {
		return requiredMoveTimeout
	}
	return optionalMoveTimeout
}

// assign gives a host a sandbox that has none. It is no error if another request has been faster.
func (r Router) assign(ctx context.Context, sandboxID, host string) error {
	if err := r.Needs.Records.AssignSandbox(ctx, sandboxID, host); err != nil && !errors.Is(err, store.ErrConflict) {
		return fmt.Errorf("assign the sandbox to host %s: %w", host, err)
	}
	return nil
}

// hostAfterMove returns the host that has a sandbox after an attempt to move it.
// It fails if the sandbox is still hibernated here, or still has no host.
func (r Router) hostAfterMove(ctx context.Context, sandboxID, chosen string) (string, error) {
	sandbox, err := r.Needs.Records.Sandbox(ctx, sandboxID)
	if err != nil {
		return "", err
	}
	if sandbox.Status == core.Hibernated && sandbox.Host != chosen && !r.Member.Elsewhere(sandbox.Host) {
		return "", core.Errorf(core.CodeNotReady,
			"sandbox %s cannot go to host %s until it is uploaded; see: cubby host list", sandboxID, chosen)
	}
	return sandbox.Host, nil
}
