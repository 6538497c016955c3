package firecracker

import (
	"context"
	"errors"
	"net"

	"cubby/internal/machine"
)

// What the tests say to Firecracker: with a real one to record it, and with the recording to check it.

var (
	recordedRates   = machine.Rates{DiskMB: 500, DiskOps: 20000, NetworkMB: 250}
	recordedVolumes = []machine.Volume{{}, {ReadOnly: true}}
)

// RecordedOptions are those of the driver whose requests are recorded.
func RecordedOptions() Options { return Options{Rates: recordedRates} }

// Overhear has every later connection of a driver's go through wrap.
func (d *Driver) Overhear(wrap func(net.Conn) net.Conn) { d.overhear = wrap }

// Converse makes the requests of a boot, a bake, and a restore with two volumes that grows one, pauses, is captured and resumes.
func Converse(ctx context.Context, version string, cpu, memoryMB int, dial func() (net.Conn, error)) error {
	a := api{dial}
	return errors.Join(
		a.limitConsole(ctx, version), a.configure(ctx, hardware{CPU: cpu, MemoryMB: memoryMB}, recordedRates), a.boot(ctx), a.pause(ctx), a.save(ctx),
		a.limitConsole(ctx, version), a.load(ctx), a.limit(ctx, recordedVolumes, recordedRates),
		a.reopen(ctx, volumeDrive(0, false)), a.pause(ctx), a.save(ctx), a.resume(ctx),
	)
}

// Load makes the request of a restore alone.
func Load(ctx context.Context, version string, dial func() (net.Conn, error)) error {
	a := api{dial}
	return errors.Join(a.limitConsole(ctx, version), a.load(ctx))
}
