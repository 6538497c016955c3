package qemu

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"time"

	"cubby/internal/disk"
	"cubby/internal/machine"
)

// vm implements machine.Machine.
type vm struct {
	dir     string
	process *process
	link    *net.UnixConn
}

func (m *vm) Link() io.ReadWriteCloser { return m.link }

func (m *vm) Usage() (machine.Usage, error) {
	memory, memoryErr := m.process.privateMemory()
	used, diskErr := disk.Used(filepath.Join(m.dir, diskName))
	return machine.Usage{Memory: memory, Disk: used}, errors.Join(memoryErr, diskErr)
}

func (m *vm) Wait(ctx context.Context) error {
	select {
	case <-m.process.Done():
		return m.process.cause()
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (m *vm) Destroy() error {
	if m.link != nil {
		_ = m.link.Close() // its gateway may have closed it already
	}
	if err := m.process.kill(); err != nil {
		return err
	}
	return os.RemoveAll(m.dir)
}

// abandon destroys a machine that did not start. If QEMU is dying, its own
// words explain more than a broken connection does.
func (m *vm) abandon(ctx context.Context, err error) error {
	select {
	case <-ctx.Done():
		err = context.Cause(ctx)
	case <-m.process.Done():
		err = m.process.cause()
	case <-time.After(time.Second):
	}
	return errors.Join(err, m.Destroy())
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

func (m *booted) Console() string { return m.process.output.Last(12) }

func (m *booted) Bake(ctx context.Context, snapshot string) (err error) {
	if err := os.MkdirAll(snapshot, 0o700); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			err = errors.Join(fmt.Errorf("bake: %w", err), os.RemoveAll(snapshot))
		}
		err = errors.Join(err, m.Destroy())
	}()
	control, err := dialControl(ctx, m.dir)
	if err != nil {
		return err
	}
	if err := errors.Join(control.saveDevices(filepath.Join(snapshot, devicesName)), control.Close(), m.process.kill()); err != nil {
		return err
	}
	for _, name := range []string{memoryName, diskName, manifestName} {
		if err := os.Rename(filepath.Join(m.dir, name), filepath.Join(snapshot, name)); err != nil {
			return err
		}
	}
	return disk.SyncTree(snapshot)
}
