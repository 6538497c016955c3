package host

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"time"

	"cubby/internal/core"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/host/template"
	"cubby/internal/machine"
	"cubby/internal/machine/agentclient"
	"cubby/internal/machine/instance"
	"cubby/internal/network/gateway"
	"cubby/internal/storage/snapshot"
)

// launchLimit leaves room for the largest guest, and for a boot with its browser.
const launchLimit = 10 * time.Minute

// launched is a machine that is ready for commands, with how it came about.
type launched struct {
	*instance.Instance
	from core.Snapshot
	why  occasion
	host machine.Info
	// whyCold is empty if its memory was restored.
	whyCold, hookFailure string
	pooled               bool
}

// launch restores one snapshot, or if its memory is of no use, boots from its disk.
func (h *Host) launch(ctx context.Context, record core.Sandbox, rules gateway.Rules,
	generation template.Lease, from core.Snapshot, why occasion,
) (result launched, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, launchLimit,
		core.Errorf(core.CodeHostBusy, "the host is too busy: a restore did not finish within %v; try again", launchLimit))
	defer cancel()
	dir := h.machineDir(record.ID)
	result.from, result.why = from, why
	if result.host, err = h.Launcher.Driver.Probe(ctx, generation.Image.Kernel()); err != nil {
		return result, err
	}
	if err := h.gatherVolumes(ctx, record); err != nil {
		return result, err
	}
	if result.whyCold, err = h.whyMemoryIsUseless(record, from, result.host); err != nil {
		return result, err
	}
	renewal, renewalErr := h.renewal(record, why)
	if err := errors.Join(renewalErr, h.beginWriting(record, result.host.Linux)); err != nil {
		return result, err
	}
	renewal.OnHookFailure = func(reason string) { result.hookFailure = reason }
	source := generation.Snapshot
	source.Token, source.Contacts, source.Forked = from.AgentToken, from.Hosts, from.Kind != core.SavePoint
	for _, attachment := range record.Volumes {
		folder := h.volumeFolder(attachment.VolumeID)
		source.Volumes = append(source.Volumes, machine.Volume{Path: folder.Path(), ReadOnly: attachment.ReadOnly, MountPath: attachment.MountPath, Trusted: folder.Trusted()})
	}
	if from.ID != "" {
		if source.Changes, err = h.openSnapshot(ctx, from); err != nil {
			return result, err
		}
		defer source.Changes.Close()
	}
	if result.whyCold == "" {
		result.Instance, err = h.Launcher.Restore(ctx, dir, source, rules, renewal)
		switch {
		case errors.Is(err, machine.ErrMemoryRefused):
			result.whyCold = err.Error()
		// Most upgrades of a VMM restore what the last one saved, so that is tried first.
		case from.Platform.VMM == result.host.VMM || !mayBeIncompatibility(ctx, err):
			return result, err
		default:
			h.Logger.Warn("another version of the VMM could not restore a snapshot", "sandbox", record.ID, "error", err)
			result.whyCold = fmt.Sprintf("%s %s could not restore what %s had saved", result.host.Driver, result.host.VMM, from.Platform.VMM)
		}
	}
	if why == unasked {
		return result, nil // only its memory had anything to add
	}
	// Beside the machine's folder, which the driver makes.
	guest := machine.Guest{Kernel: generation.Image.Kernel(), Initramfs: dir + ".initramfs", Root: source.Root, Size: record.Size}
	defer func() { _ = os.Remove(guest.Initramfs) }() // or else the next start does, as a stray
	if err := errors.Join(os.MkdirAll(h.machineDir(""), 0o700), generation.Image.WriteInitramfs(guest.Initramfs, h.Templates.Agent)); err != nil {
		return result, err
	}
	renewal.Occasion = string(booting)
	result.Instance, err = h.Launcher.Reboot(ctx, dir, guest, wire.Config(generation.Generation.Config), source, rules, renewal)
	return result, err
}

// mayBeIncompatibility rules out the failures that have another cause, and would cost a sandbox its memory for nothing.
func mayBeIncompatibility(ctx context.Context, err error) bool {
	_, damaged := errors.AsType[*snapshot.DamageError](err)
	_, fromHost := errors.AsType[*os.PathError](err)
	code := core.CodeOf(err)
	return err != nil && ctx.Err() == nil && !damaged && !fromHost && (code == core.CodeInternal || code == core.CodeGuestFailed)
}

// mayStart refuses what another driver saved, or a stronger isolation.
func mayStart(driver string, isolation core.Isolation, host machine.Info) error {
	if driver != host.Driver {
		return machine.OtherDriver(driver, host.Driver)
	}
	if !host.Isolation.AtLeast(isolation) {
		return core.Errorf(core.CodeIsolationUnavailable, "this was saved with isolation %s, and the host now gives only %s: %s", isolation, host.Isolation, host.Note)
	}
	return nil
}

func (h *Host) whyMemoryIsUseless(record core.Sandbox, from core.Snapshot, host machine.Info) (string, error) {
	if err := mayStart(record.Driver, record.Isolation, host); err != nil {
		return "", err
	}
	if from.Platform.CPU != host.CPU {
		return fmt.Sprintf("that was saved on the processor %q, and this is %q", from.Platform.CPU, host.CPU), nil
	}
	return h.whichVolumeMoved(record, from)
}

// whichVolumeMoved says which of the file systems that a snapshot's memory has mounted is not as it remembers.
func (h *Host) whichVolumeMoved(record core.Sandbox, from core.Snapshot) (string, error) {
	for drive, saved := range from.Volumes {
		if drive >= len(record.Volumes) || record.Volumes[drive].MountPath != saved.MountPath || record.Volumes[drive].ReadOnly != saved.ReadOnly {
			return fmt.Sprintf("that had volume %s at %s, and the sandbox does not", saved.Name, saved.MountPath), nil
		}
		attached := record.Volumes[drive]
		if stamp, err := h.volumeFolder(attached.VolumeID).Stamp(); err != nil || stamp != saved.Stamp {
			return fmt.Sprintf("volume %s has changed since, and is never rewound", attached.Name), err
		}
	}
	return "", nil
}

// renewal is what makes a copy this sandbox, and no other.
func (h *Host) renewal(record core.Sandbox, why occasion) (agentclient.Renewal, error) {
	env, err := h.openEnv(record.SealedEnv)
	if err != nil {
		return agentclient.Renewal{}, err
	}
	if _, given := env["CUBBY_SANDBOX_ID"]; !given {
		env["CUBBY_SANDBOX_ID"] = record.ID
	}
	if _, given := env["TZ"]; !given && record.Browser.Timezone != "" {
		env["TZ"] = record.Browser.Timezone
	}
	h.addStandIns(record, env)
	volumes, err := h.guestVolumes(record)
	return agentclient.Renewal{
		Token: rand.Text(), Env: env, Volumes: volumes, Occasion: string(why), Browser: new(wire.BrowserSettings(record.Browser)),
		MachineID: fmt.Sprintf("%.16x", sha256.Sum256([]byte(record.ID))),
	}, err
}
