package firecracker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"cubby/internal/machine"
	"cubby/internal/machine/cgroup"
	"cubby/internal/machine/vmm"
)

const (
	recordName    = "jail.json"
	recordVersion = 1
)

// record is what a server needs to adopt or remove a machine.
type record struct {
	Version int           `json:"version"`
	Socket  string        `json:"socket"`
	Groups  cgroup.Groups `json:"groups"`
	Volumes []string      `json:"volumes,omitempty"`
	// Regions are where Firecracker has mapped the guest's memory. They are empty until the guest runs.
	Regions []vmm.Region `json:"regions,omitempty"`
	Share   share        `json:"share,omitzero"`
}

// vm implements machine.Machine.
type vm struct {
	record
	dir     string
	process *vmm.Process
	api     api
	link    *os.File
	log     errorLog
}

func (m *vm) Link() io.ReadWriteCloser { return m.link }

// holdLayer releases a layer when the machine ends, and counts the machine as a fork until then. layer may be nil.
func (m *vm) holdLayer(layer *sharedLayer) {
	if layer == nil {
		return
	}
	m.Share = layer.share
	m.Share.countUntil(m.process.Done())
	go func() {
		<-m.process.Done()
		layer.release()
	}()
}

func (m *vm) Usage() (machine.Usage, error) {
	usage, err := m.process.Usage(m.dir)
	usage.Memory += m.Share.size()
	return usage, errors.Join(err, m.log.check())
}

func (m *vm) CheckWrites() error { return m.log.check() }

func (m *vm) Wait(ctx context.Context) error {
	err := m.process.Wait(ctx)
	if ctx.Err() == nil && m.Groups.RanOutOfMemory() {
		return fmt.Errorf("the host killed the machine for want of memory: %w", err)
	}
	return err
}

// Pause reports every write that was lost before it. The thread that serves the drives also serves the request, and
// logs a failure at once.
func (m *vm) Pause(ctx context.Context) error {
	if err := m.api.pause(ctx); err != nil {
		return err
	}
	return m.log.check()
}

func (m *vm) Resume(ctx context.Context) error { return m.api.resume(ctx) }

func (m *vm) GrowVolume(ctx context.Context, drive int, size int64) error {
	if err := os.Truncate(m.Volumes[drive], size); err != nil {
		return err
	}
	return m.api.reopen(ctx, volumeDrive(drive, false))
}

func (m *vm) Destroy() error {
	_ = m.link.Close() // the gateway may have closed the link already
	if err := m.process.Kill(); err != nil {
		return err
	}
	if err := m.Groups.Remove(); err != nil {
		return err
	}
	return os.RemoveAll(m.dir)
}

// failStart destroys a machine that did not start. It adds Firecracker's last output to an error that does not
// explain itself.
func (m *vm) failStart(ctx context.Context, err error) error {
	_, refused := errors.AsType[*apiError](err)
	_, traceFailed := errors.AsType[*traceError](err)
	if !refused && !traceFailed {
		err = m.process.Explain(ctx, err)
	}
	return errors.Join(err, m.Destroy())
}
