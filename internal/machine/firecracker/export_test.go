package firecracker

import (
	"context"
	"errors"
	"net"

	"cubby/internal/machine"
)

// These helpers make the driver's requests without a machine, so that tests can check them against a recording.

var (
	recordedRates   = machine.Rates{DiskMB: 500, DiskOps: 20000, NetworkMB: 250}
	recordedVolumes = []machine.Volume{{}, {ReadOnly: true}}
)

// RecordedOptions are those of the driver whose requests are recorded.
func RecordedOptions() Options { return Options{Rates: recordedRates} }

// WrapConnections passes each later connection to the API through wrap.
func (d *Driver) WrapConnections(wrap func(net.Conn) net.Conn) { d.wrapConn = wrap }

// MakeRecordedRequests makes the requests of a boot and a bake, and then those of a restored machine with two
// volumes, which grows a volume, pauses, is captured and resumes.
func MakeRecordedRequests(ctx context.Context, version string, cpu, memoryMB int, dial func() (net.Conn, error)) error {
	a := api{dial}
	return errors.Join(
		a.limitConsole(ctx, version), a.configure(ctx, hardware{CPU: cpu, MemoryMB: memoryMB}, recordedRates), a.boot(ctx),
		a.pause(ctx), a.save(ctx),
		a.limitConsole(ctx, version), a.load(ctx), a.setRates(ctx, recordedVolumes, recordedRates),
		a.reopen(ctx, volumeDrive(0, false)), a.pause(ctx), a.save(ctx), a.resume(ctx),
	)
}

// Load makes the request of a restore alone.
func Load(ctx context.Context, version string, dial func() (net.Conn, error)) error {
	a := api{dial}
	return errors.Join(a.limitConsole(ctx, version), a.load(ctx))
}
