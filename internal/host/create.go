package host

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"cubby/internal/core"
	"cubby/internal/host/capacity"
	"cubby/internal/machine"
	"cubby/internal/network/egress"
	"cubby/internal/network/gateway"
	"cubby/internal/storage/volume"
)

// Spec describes a sandbox to create.
type Spec struct {
	Tenant, Template string
	// FromSnapshot, an id or a name, wins over Template.
	FromSnapshot string
	Lifecycle    core.Lifecycle
	// Network, unless nil, is a change to the snapshot's policy, or to none.
	Network *core.Network
	// Proxy and Secrets, if nil, are the snapshot's, or else none.
	Proxy   *egress.ProxyRequest
	Secrets []string
	// Volumes need only their names, paths and modes.
	Volumes []core.Attachment
	// Env is stored only encrypted, and never returned.
	Env, Metadata    map[string]string
	RequireIsolation core.Isolation
	// Host, if set, is the one of a fleet that a fork is to run on.
	Host string
	// Browser's zero fields are the snapshot's.
	Browser core.BrowserSettings
}

// blueprint is a sandbox that has no record yet.
type blueprint struct {
	core.Sandbox
	occasion occasion
	// from is empty for a template.
	from   core.Snapshot
	clones []clone
	// beyondQuota exempts its clones from the storage quota.
	beyondQuota bool
}

// clone is a volume that is made for a new sandbox, and ends with it.
type clone struct {
	core.Volume
	fill func(ctx context.Context, into volume.Volume) error
}

// Create restores a template or a snapshot, and returns when a command can run.
// If it fails, or ctx ends first, nothing is left.
func (h *Host) Create(ctx context.Context, spec Spec) (core.Sandbox, error) {
	return h.create(ctx, spec, func(*blueprint) {})
}

func (h *Host) create(ctx context.Context, spec Spec, amend func(*blueprint)) (core.Sandbox, error) {
	if err := h.Validate(spec); err != nil {
		return core.Sandbox{}, err
	}
	if spec.FromSnapshot != "" {
		from, unpin, err := h.pinSnapshot(ctx, spec.Tenant, spec.FromSnapshot)
		if err != nil {
			return core.Sandbox{}, err
		}
		defer unpin()
		return h.createFrom(ctx, spec, from, amend)
	}
	lease, err := h.Templates.Acquire(ctx, spec.Tenant, cmp.Or(spec.Template, core.BrowserTemplate))
	if err != nil {
		return core.Sandbox{}, err
	}
	defer lease.Release()
	b := newBlueprint(spec, core.Origin{Template: lease.Template.Name, GenerationID: lease.Generation.ID}, lease.Generation)
	if b.Volumes, err = h.findAttachments(ctx, spec); err != nil {
		return core.Sandbox{}, err
	}
	amend(&b)
	return h.build(ctx, spec, b)
}

// Validate finds what is wrong with a spec by itself.
func (h *Host) Validate(spec Spec) error {
	_, err := spec.Browser.Clean()
	if spec.Network != nil && err == nil {
		_, err = gateway.ParsePolicy(*spec.Network)
	}
	return cmp.Or(err, core.ValidateEnv(spec.Env), core.ValidateMetadata(spec.Metadata), h.validateLifecycle(spec.Lifecycle))
}

func newBlueprint(spec Spec, origin core.Origin, generation core.Generation) blueprint {
	b := blueprint{occasion: creating, Sandbox: core.Sandbox{
		ID: core.NewID("sb"), Tenant: spec.Tenant, Status: core.Creating,
		Origin: origin, Lifecycle: spec.Lifecycle, Metadata: spec.Metadata,
	}}
	rebase(&b.Sandbox, origin, generation)
	if spec.Network != nil {
		b.Network = b.Network.Amended(*spec.Network)
	}
	return b
}

// rebase makes a record start next from the given place.
func rebase(record *core.Sandbox, to core.Origin, generation core.Generation) {
	record.Template, record.GenerationID, record.BaselineID, record.HeadID = to.Template, to.GenerationID, to.SnapshotID, to.SnapshotID
	record.Size, record.Driver, record.Isolation = generation.Size, generation.Driver, generation.Isolation
	record.Saved = true
}

// build gives a blueprint its variables, its place and its machine.
func (h *Host) build(ctx context.Context, spec Spec, b blueprint) (_ core.Sandbox, err error) {
	if b.SealedEnv, err = h.sealEnv(b.from.SealedEnv, spec.Env); err != nil {
		return core.Sandbox{}, err
	}
	if b.Browser, err = spec.Browser.Or(b.from.Browser).Clean(); err != nil {
		return core.Sandbox{}, err
	}
	if err := cmp.Or(core.CleanAttachments(b.Volumes), h.requireIsolation(ctx, b.Isolation, spec.RequireIsolation), h.planEgress(ctx, spec, &b)); err != nil {
		return core.Sandbox{}, err
	}
	cloned := 0
	for _, c := range b.clones {
		cloned += c.SizeMB
	}
	if (cloned > 0 && !b.beyondQuota) || b.Lifecycle.Lasting() {
		if err := h.withinStorageQuota(ctx, b.Tenant, cloned); err != nil {
			return core.Sandbox{}, err
		}
	}
	turn, err := h.takeTurn(ctx, b.Sandbox)
	if err != nil {
		return core.Sandbox{}, err
	}
	claim, err := h.admit(ctx, b.Sandbox, b.from)
	if err != nil {
		turn()
		return core.Sandbox{}, err
	}
	b.CreatedAt, b.Host = now(), h.Store.HostName()
	return h.bringUp(ctx, b, claim, turn)
}

func (h *Host) bringUp(ctx context.Context, b blueprint, claim *capacity.Claim, turn func()) (core.Sandbox, error) {
	spare := h.takeSpare(b)
	if spare != nil {
		b.ID = spare.id
	}
	started := make(chan error, 1)
	l, err := h.hold(b.Tenant, b.ID, func(l *live) {
		l.claim, l.turn, l.spare = claim, turn, spare
		l.setRecord(b.Sandbox)
		err := h.enrol(l, b)
		if err == nil {
			err = h.start(l, b.occasion, b.CreatedAt)
		}
		if l.discardSpare(); err != nil && l.ctx.Err() != nil {
			err = l.whyEnded()
		}
		if started <- err; err != nil {
			l.end(core.EventFailed, "it could not start: "+err.Error())
		}
	})
	if err != nil {
		if spare != nil {
			spare.Discard()
		}
		claim.Release()
		turn()
		return core.Sandbox{}, err
	}
	defer h.letGo(l)
	select {
	case err = <-started:
	case <-ctx.Done():
		err = context.Cause(ctx)
		l.end(core.EventDeleted, "its creator left before it was ready")
	}
	if err != nil {
		<-l.gone
		return core.Sandbox{}, err
	}
	return l.current(), nil
}

// enrol writes the record, which comes first so that no machine is ever without one.
func (h *Host) enrol(l *live, b blueprint) (err error) {
	var made []core.Volume
	defer func() {
		for _, v := range made {
			if err != nil {
				err = errors.Join(err, os.RemoveAll(h.volumeFolder(v.ID).Dir))
			}
		}
	}()
	for _, c := range b.clones {
		c.Tenant, c.OwnerID, c.CreatedAt, c.LastUsedAt = b.Tenant, b.ID, b.CreatedAt, b.CreatedAt
		made = append(made, c.Volume)
		if err := c.fill(l.ctx, h.volumeFolder(c.ID)); err != nil {
			return err
		}
	}
	// In one order, so that two creates cannot wait for each other.
	for _, attachment := range slices.SortedFunc(slices.Values(b.Volumes), func(a, b core.Attachment) int { return cmp.Compare(a.VolumeID, b.VolumeID) }) {
		release, err := h.volumeLocks.take(l.ctx, attachment.VolumeID)
		if err != nil {
			return err
		}
		defer release()
	}
	if err := h.Store.AddSandbox(l.ctx, b.Sandbox, made...); err != nil {
		return err
	}
	l.storedAs = core.Creating
	return nil
}

func (h *Host) requireIsolation(ctx context.Context, have, required core.Isolation) error {
	if have.AtLeast(required) {
		return nil
	}
	info, err := h.Templates.DriverInfo(ctx)
	return cmp.Or(err, core.Errorf(core.CodeIsolationUnavailable, "require_isolation is %s, and this host gives only %s: %s", required, have, info.Note))
}

func (h *Host) admit(ctx context.Context, record core.Sandbox, from core.Snapshot) (*capacity.Claim, error) {
	tenant, err := h.Store.Tenant(ctx, record.Tenant)
	if err != nil {
		return nil, err
	}
	return h.Ledger.Admit(ctx, capacity.Request{
		Tenant: tenant, Size: record.Size, Loads: machine.Usage{Memory: from.MemoryBytes, Disk: from.DiskBytes}, ForLogin: record.Errand,
	})
}

const envPurpose = "variables"

// sealEnv adds variables to those that are sealed already.
func (h *Host) sealEnv(sealed []byte, added map[string]string) ([]byte, error) {
	if len(added) == 0 {
		return sealed, nil
	}
	env, err := h.openEnv(sealed)
	if err != nil {
		return nil, err
	}
	maps.Copy(env, added)
	text, err := json.Marshal(env)
	return h.Key.Seal(envPurpose, text), cmp.Or(err, core.ValidateEnv(env))
}

func (h *Host) openEnv(sealed []byte) (map[string]string, error) {
	env := map[string]string{}
	if len(sealed) == 0 {
		return env, nil
	}
	text, err := h.Key.Open(envPurpose, sealed)
	if err != nil {
		return nil, fmt.Errorf("read the sandbox's variables: %w", err)
	}
	return env, json.Unmarshal(text, &env)
}
