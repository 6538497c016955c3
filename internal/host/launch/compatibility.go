package launch

import (
	"context"
	"errors"
	"fmt"
	"os"

	"cubby/internal/core"
	"cubby/internal/host/snapshots"
	"cubby/internal/host/template"
	"cubby/internal/machine"
)

// CheckHost refuses a generation that this host could not start.
func (l *Launcher) CheckHost(ctx context.Context, generation template.Lease) error {
	_, err := l.probe(ctx, generation, generation.Generation.Driver, generation.Generation.Isolation)
	return err
}

// probe describes this host. It refuses state that another driver saved, or that was saved with a stronger isolation.
func (l *Launcher) probe(
	ctx context.Context, generation template.Lease, driver string, isolation core.Isolation,
) (machine.Info, error) {
	host, err := l.config.Instances.Driver.Probe(ctx, generation.Image.Kernel())
	if err != nil {
		return host, err
	}
	if driver != host.Driver {
		return host, machine.OtherDriver(driver, host.Driver)
	}
	if !host.Isolation.AtLeast(isolation) {
		return host, core.Errorf(core.CodeIsolationUnavailable,
			"this was saved with isolation %s, and the host now gives only %s: %s", isolation, host.Isolation, host.Note)
	}
	return host, nil
}

// RequireIsolation refuses an isolation that is weaker than a caller requires, and says why this host has no better.
func (l *Launcher) RequireIsolation(ctx context.Context, have, required core.Isolation) error {
	if have.AtLeast(required) {
		return nil
	}
	info, err := l.config.Templates.DriverInfo(ctx)
	if err != nil {
		return err
	}
	return core.Errorf(core.CodeIsolationUnavailable,
		"require_isolation is %s, and this host gives only %s: %s", required, have, info.Note)
}

// whyMemoryIsUnusable returns "" if a restore of the snapshot's memory is worth trying.
func (l *Launcher) whyMemoryIsUnusable(record core.Sandbox, from core.Snapshot, host machine.Info) (string, error) {
	if from.Platform.CPU != host.CPU {
		return fmt.Sprintf("that was saved on the processor %q, and this is %q", from.Platform.CPU, host.CPU), nil
	}
	return l.config.Volumes.Mismatch(record, from)
}

// whyBootAfter says why to boot after a restore has failed. It returns "" if the failure must be reported instead.
func (l *Launcher) whyBootAfter(ctx context.Context, failure error, request Request, host machine.Info) string {
	if errors.Is(failure, machine.ErrMemoryRefused) {
		return failure.Error()
	}
	savedBy := request.From.Platform.VMM
	// Most upgrades of a VMM can restore what the older version saved, which is why the restore was tried.
	triedOtherVersion := savedBy != host.VMM && !host.RestoresOnSavingVersion
	isIncompatible := triedOtherVersion && mayBeIncompatibility(ctx, failure)
	if !isIncompatible && !errors.Is(failure, machine.ErrVersionMissing) {
		return ""
	}
	l.config.Logger.Warn("another version of the VMM could not restore a snapshot",
		"sandbox", request.Record.ID, "error", failure)
	return fmt.Sprintf("%s %s could not restore what %s had saved", host.Driver, host.VMM, savedBy)
}

// mayBeIncompatibility rules out failures with another cause, for which a boot would drop the memory for nothing.
func mayBeIncompatibility(ctx context.Context, failure error) bool {
	_, fromHostFiles := errors.AsType[*os.PathError](failure)
	if ctx.Err() != nil || fromHostFiles || snapshots.IsDamage(failure) {
		return false
	}
	code := core.CodeOf(failure)
	return code == core.CodeInternal || code == core.CodeGuestFailed
}
