// Package launch turns a sandbox's record and a snapshot into a machine that is ready for commands.
// It restores the snapshot's memory where it can, and otherwise boots from the snapshot's disk. It changes no record.
package launch

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"cubby/internal/core"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/host/snapshots"
	"cubby/internal/host/template"
	"cubby/internal/host/volumes"
	"cubby/internal/machine"
	"cubby/internal/machine/agentclient"
	"cubby/internal/machine/instance"
	"cubby/internal/network/egress"
	"cubby/internal/network/gateway"
	"cubby/internal/sys/seal"
)

// Timeout leaves room for the largest guest, and for a boot with its browser.
const Timeout = 10 * time.Minute

// Reason is why a machine starts. Users' hooks are told the value, so a value never changes.
type Reason string

// The reasons.
const (
	Create  Reason = "create"
	Fork    Reason = "fork"
	Wake    Reason = "wake"
	Reset   Reason = "reset"
	Recover Reason = "recover"
	// Internal is for the pool, and for a last clean stop. Such a start runs no hooks, and never boots.
	Internal Reason = ""
	// boot is what hooks are told in place of the others when no process has survived.
	boot Reason = "boot"
)

// Config is what a Launcher works with.
type Config struct {
	// Dir has a folder for each machine.
	Dir       string
	Instances instance.Launcher
	Templates *template.Catalog
	Snapshots *snapshots.Catalog
	Volumes   *volumes.Files
	Fetcher   volumes.Fetcher
	Egress    *egress.Manager
	Key       seal.Key
	Logger    *slog.Logger
}

// Launcher starts, adopts and removes the machines of one host. It is safe for concurrent use.
type Launcher struct{ config Config }

// New returns a launcher.
func New(config Config) *Launcher { return &Launcher{config} }

// Request describes a machine to start.
type Request struct {
	Record     core.Sandbox
	Generation template.Lease
	// From is the snapshot to start from. If it has no id, the machine starts from the generation itself.
	From   core.Snapshot
	Rules  gateway.Rules
	Reason Reason
}

// Result is a started machine, with how it came about.
type Result struct {
	// Instance is nil only if the reason was Internal and the memory could not be restored.
	*instance.Instance
	From   core.Snapshot
	Reason Reason
	// Host is what the driver says of this host, with the version of the VMM that runs this machine.
	Host machine.Info
	// WhyCold says why the machine was booted. It is empty if the memory was restored.
	WhyCold string
	// HookFailure is the error of a user's hook that failed. The machine runs all the same.
	HookFailure string
	Pooled      bool
}

// Baseline describes a generation as a snapshot with no id, to start from.
func Baseline(generation template.Lease) core.Snapshot {
	return core.Snapshot{Platform: generation.Generation.Platform, AgentToken: generation.Generation.AgentToken}
}

// Launch starts a machine. The stored record must already count as awake, or the fleet could take its volumes away.
func (l *Launcher) Launch(ctx context.Context, request Request) (Result, error) {
	tooSlow := core.Errorf(core.CodeHostBusy,
		"the host is too busy: a restore did not finish within %v; try again", Timeout)
	ctx, cancel := context.WithTimeoutCause(ctx, Timeout, tooSlow)
	defer cancel()
	result, err := l.prepare(ctx, request)
	if err != nil {
		return Result{}, err
	}
	renewal, err := l.Renewal(request.Record, request.Reason)
	if err != nil {
		return Result{}, err
	}
	renewal.OnHookFailure = func(reason string) { result.HookFailure = reason }
	source := l.source(request)
	if request.From.ID != "" {
		source.Changes, err = l.config.Snapshots.Open(ctx, request.From)
		if err != nil {
			return Result{}, err
		}
		defer source.Changes.Close()
	}
	if result.WhyCold == "" {
		result.Instance, err = l.config.Instances.Restore(ctx, l.dir(request.Record.ID), source, request.Rules, renewal)
		if err == nil {
			if result.Host.RestoresOnSavingVersion {
				result.Host.VMM = request.From.Platform.VMM
			}
			return result, nil
		}
		result.WhyCold = l.whyBootAfter(ctx, err, request, result.Host)
		if result.WhyCold == "" {
			return Result{}, err
		}
	}
	if request.Reason == Internal {
		return result, nil // only the memory was wanted
	}
	result.Instance, err = l.boot(ctx, request, source, renewal)
	return result, err
}

// prepare readies the sandbox's volumes, and decides whether the snapshot's memory can be used.
func (l *Launcher) prepare(ctx context.Context, request Request) (Result, error) {
	record := request.Record
	host, err := l.probe(ctx, request.Generation, record.Driver, record.Isolation)
	if err != nil {
		return Result{}, err
	}
	if err := l.FetchVolumes(ctx, record); err != nil {
		return Result{}, err
	}
	whyCold, err := l.whyMemoryIsUnusable(record, request.From, host)
	if err != nil {
		return Result{}, err
	}
	if err := l.config.Volumes.BeginWriting(record, host.Linux); err != nil {
		return Result{}, fmt.Errorf("mark the volumes as written to: %w", err)
	}
	return Result{From: request.From, Reason: request.Reason, Host: host, WhyCold: whyCold}, nil
}

// FetchVolumes brings all of a sandbox's volumes to this host.
func (l *Launcher) FetchVolumes(ctx context.Context, record core.Sandbox) error {
	for _, id := range volumes.IDs(record) {
		if err := l.config.Fetcher.FetchVolume(ctx, id); err != nil {
			return err
		}
	}
	return nil
}

func (l *Launcher) source(request Request) instance.Snapshot {
	source := request.Generation.Snapshot
	source.Token = request.From.AgentToken
	source.Contacts = request.From.Hosts
	source.Forked = request.From.Kind != core.SavePoint
	source.Volumes = l.config.Volumes.Drives(request.Record)
	return source
}

// boot starts a guest from its kernel, on the snapshot's disk.
func (l *Launcher) boot(
	ctx context.Context, request Request, source instance.Snapshot, renewal agentclient.Renewal,
) (*instance.Instance, error) {
	dir := l.dir(request.Record.ID)
	image := request.Generation.Image
	// The initramfs goes beside the machine's folder, because the driver makes that folder.
	guest := machine.Guest{
		Kernel: image.Kernel(), Initramfs: dir + ".initramfs", Root: source.Root, Size: request.Record.Size,
	}
	defer func() { _ = os.Remove(guest.Initramfs) }() // if this fails, the next server removes the file as a stray
	if err := os.MkdirAll(l.config.Dir, 0o700); err != nil {
		return nil, fmt.Errorf("make the machines' directory: %w", err)
	}
	if err := image.WriteInitramfs(guest.Initramfs, l.config.Templates.Agent); err != nil {
		return nil, fmt.Errorf("write the initramfs: %w", err)
	}
	renewal.Occasion = string(boot)
	config := wire.Config(request.Generation.Generation.Config)
	return l.config.Instances.Reboot(ctx, dir, guest, config, source, request.Rules, renewal)
}

// Adopt reconnects to a sandbox's machine that an earlier server started. The guest stays paused.
func (l *Launcher) Adopt(ctx context.Context, record core.Sandbox, rules gateway.Rules) (*instance.Instance, error) {
	return l.config.Instances.Adopt(ctx, l.dir(record.ID), rules, record.AgentToken)
}

// Remove ends whatever is left of a sandbox's machine, and removes its folder.
func (l *Launcher) Remove(sandboxID string) error {
	return l.config.Instances.Driver.Remove(l.dir(sandboxID))
}

func (l *Launcher) dir(sandboxID string) string { return filepath.Join(l.config.Dir, sandboxID) }
