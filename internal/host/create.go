package host

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"syscall"
	"time"

	"cubby/internal/agent"
	"cubby/internal/capacity"
	"cubby/internal/gateway"
	"cubby/internal/sandbox"
	"cubby/internal/template"
)

const restoreLimit = 2 * time.Minute

// Spec describes a sandbox to create.
type Spec struct {
	Tenant, Template string
	Lifecycle        sandbox.Lifecycle
	Network          sandbox.Network
	// Env goes to the guest, and is stored nowhere else.
	Env, Metadata    map[string]string
	RequireIsolation sandbox.Isolation
}

// Create restores a template, and returns when a command can run. If it fails,
// or ctx ends first, nothing is left.
func (h *Host) Create(ctx context.Context, spec Spec) (sandbox.Sandbox, error) {
	policy, err := gateway.ParsePolicy(spec.Network.Allow, spec.Network.Deny)
	if err = cmp.Or(err, sandbox.ValidateEnv(spec.Env), sandbox.ValidateMetadata(spec.Metadata)); err != nil {
		return sandbox.Sandbox{}, err
	}
	lease, err := h.Templates.Acquire(ctx, spec.Tenant, cmp.Or(spec.Template, sandbox.BrowserTemplate))
	if err != nil {
		return sandbox.Sandbox{}, err
	}
	defer lease.Release()
	claim, err := h.admit(ctx, spec, lease)
	if err != nil {
		return sandbox.Sandbox{}, err
	}
	generation := lease.Generation
	record := sandbox.Sandbox{
		ID: sandbox.NewID("sb"), Tenant: spec.Tenant, Status: sandbox.Creating, CreatedAt: time.Now().UTC().Truncate(time.Millisecond),
		Template: lease.Template.Name, GenerationID: generation.ID, Size: generation.Size,
		Driver: generation.Driver, Isolation: generation.Isolation, AgentToken: rand.Text(),
		Lifecycle: spec.Lifecycle, Network: spec.Network, Metadata: spec.Metadata,
	}
	env := map[string]string{"CUBBY_SANDBOX_ID": record.ID}
	maps.Copy(env, spec.Env)
	started := make(chan error, 1)
	l, err := h.keep(record, claim, func(l *live) error {
		err := h.restore(l, lease, policy, env)
		if err != nil && l.ctx.Err() != nil {
			err = l.whyEnded()
		}
		started <- err
		return err
	})
	if err != nil {
		return sandbox.Sandbox{}, err
	}
	select {
	case err = <-started:
	case <-ctx.Done():
		err = context.Cause(ctx)
		l.end(sandbox.EventDeleted, "its creator left before it was ready")
	}
	if err != nil {
		<-l.gone
		return sandbox.Sandbox{}, err
	}
	record = l.snapshot()
	h.Observer.Created(record.BootTime)
	h.Logger.Info("sandbox created", "sandbox", record.ID, "tenant", record.Tenant, "template", record.Template, "boot_ms", record.BootTime.Milliseconds())
	return record, nil
}

func (h *Host) admit(ctx context.Context, spec Spec, lease template.Lease) (*capacity.Claim, error) {
	if have := lease.Generation.Isolation; !have.AtLeast(spec.RequireIsolation) {
		info, err := h.Launcher.Driver.Probe(ctx, lease.Image.Kernel())
		return nil, cmp.Or(err, sandbox.Errorf(sandbox.CodeIsolationUnavailable,
			"require_isolation is %s, and this host gives only %s: %s", spec.RequireIsolation, have, info.Note))
	}
	tenant, err := h.Store.Tenant(ctx, spec.Tenant)
	if err != nil {
		return nil, err
	}
	return h.Ledger.Admit(ctx, capacity.Request{Tenant: tenant, Size: lease.Generation.Size})
}

// restore runs on the keeper. The record comes first, so that no machine is ever without one.
func (h *Host) restore(l *live, lease template.Lease, policy gateway.Policy, env map[string]string) (err error) {
	record := l.snapshot()
	if err := h.Store.AddSandbox(l.ctx, record); err != nil {
		return err
	}
	select {
	case h.restoreSlots <- struct{}{}:
		defer func() { <-h.restoreSlots }()
	case <-l.ctx.Done():
		return l.ctx.Err()
	}
	ctx, cancel := context.WithTimeoutCause(l.ctx, restoreLimit,
		sandbox.Errorf(sandbox.CodeHostBusy, "the host is too busy: a restore did not finish within %v; try again", restoreLimit))
	defer cancel()
	l.instance, err = h.Launcher.Restore(ctx, h.machineDir(l.id), lease.Snapshot, policy, agent.Renewal{Token: record.AgentToken, Env: env})
	if errors.Is(err, syscall.ENOSPC) {
		return sandbox.Errorf(sandbox.CodeHostDiskFull, "the host's disk is full; free some space there")
	}
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	record = l.record
	record.Status, record.BootTime = sandbox.Running, time.Since(record.CreatedAt)
	created := sandbox.Event{Time: time.Now(), Type: sandbox.EventCreated, Reason: "it was restored from template " + record.Template}
	if err := h.Store.Transition(ctx, record, created); err != nil {
		return err
	}
	l.record = record
	return nil
}
