package qemu

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"

	"cubby/internal/machine"
	"cubby/internal/machine/vmm"
	"cubby/internal/sys/disk"
)

// vm implements machine.Machine.
type vm struct {
	dir     string
	process *vmm.Process
	link    *net.UnixConn
}

func (m *vm) Link() io.ReadWriteCloser { return m.link }

func (m *vm) Usage() (machine.Usage, error) { return m.process.Usage(m.dir) }

func (m *vm) Wait(ctx context.Context) error { return m.process.Wait(ctx) }

func (m *vm) Destroy() error {
	if m.link != nil {
		_ = m.link.Close() // the gateway may have closed the link already
	}
	if err := m.process.Kill(); err != nil {
		return err
	}
	return os.RemoveAll(m.dir)
}

// failStart destroys a machine whose start failed with err, and returns the best explanation.
func (m *vm) failStart(ctx context.Context, err error) error {
	return errors.Join(m.process.Explain(ctx, err), m.Destroy())
}

// booted implements machine.Booted. Its memory is a file of its own.
type booted struct{ *vm }

// Usage counts the memory file too: it grows on the host's disk as the guest uses its memory.
func (m *booted) Usage() (machine.Usage, error) {
	usage, err := m.vm.Usage()
	memory, memoryErr := disk.Used(filepath.Join(m.dir, memoryName))
	usage.Disk += memory
	return usage, errors.Join(err, memoryErr)
}

func (m *booted) Console() string { return m.process.Output.Last(12) }

func (m *booted) Bake(ctx context.Context, snapshot string) error {
	err := machine.Bake(snapshot, func() error { return m.saveAs(ctx, snapshot) })
	return errors.Join(err, m.Destroy())
}

func (m *booted) saveAs(ctx context.Context, snapshot string) error {
	devices := filepath.Join(snapshot, devicesName)
	if err := m.withControl(ctx, func(c *control) error { return c.saveDevices(devices) }); err != nil {
		return err
	}
	if err := m.process.Kill(); err != nil {
		return err
	}
	for _, name := range []string{memoryName, diskName, manifestName} {
		if err := os.Rename(filepath.Join(m.dir, name), filepath.Join(snapshot, name)); err != nil {
			return err
		}
	}
	return recordKernelNote(snapshot)
}
