package fake

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync"

	"cubby/internal/core"
	"cubby/internal/machine"
	"cubby/internal/storage/snapshot"
)

// defaultUsage is what a machine holds until a test says otherwise.
var defaultUsage = machine.Usage{Memory: 64 << 20, Disk: 1 << 20}

// Machine is a fake guest. It is safe for concurrent use.
type Machine struct {
	driver  *Driver
	dir     string
	volumes []machine.Volume
	// ctx ends when the machine stops, with the reason as its cause.
	ctx  context.Context
	stop context.CancelCauseFunc

	mu sync.Mutex
	// changed is closed and replaced at each change of the fields below.
	changed      chan struct{}
	guest        Guest
	paused, hung bool
	usage        machine.Usage
	// writeErr is machine.ErrWriteLost once a write has been lost.
	writeErr error
}

func newMachine(d *Driver, dir string, guest Guest, volumes []machine.Volume) *Machine {
	m := &Machine{driver: d, dir: dir, volumes: volumes, changed: make(chan struct{}), guest: guest, usage: defaultUsage}
	m.ctx, m.stop = context.WithCancelCause(context.Background())
	return m
}

// change calls edit under the lock, and wakes the goroutines that are in await.
func (m *Machine) change(edit func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	edit()
	close(m.changed)
	m.changed = make(chan struct{})
}

// await returns when the guest is running and condition, which is called under the lock, holds.
func (m *Machine) await(ctx context.Context, condition func() bool) error {
	for ctx.Err() == nil {
		m.mu.Lock()
		holds, changed := !m.paused && !m.hung && condition(), m.changed
		m.mu.Unlock()
		if holds {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

func (m *Machine) awaitRunning(ctx context.Context) error {
	return m.await(ctx, func() bool { return true })
}

// ID is the name of the machine's folder, which for a sandbox's machine is the sandbox's id.
func (m *Machine) ID() string { return filepath.Base(m.dir) }

// Guest returns a copy of the guest's state.
func (m *Machine) Guest() (guest Guest) {
	if err := json.Unmarshal(m.encode(), &guest); err != nil {
		panic(err) // the text was just made from a Guest
	}
	return guest
}

func (m *Machine) encode() []byte {
	m.mu.Lock()
	defer m.mu.Unlock()
	text, err := json.Marshal(m.guest)
	if err != nil {
		panic(err) // a Guest has only plain data
	}
	return text
}

// Edit changes the guest's state, as its own programs would. Edit must not call the machine.
func (m *Machine) Edit(edit func(*Guest)) { m.change(func() { edit(&m.guest) }) }

// Paused reports whether the guest's processors are stopped.
func (m *Machine) Paused() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.paused
}

// Crash stops the machine and leaves its folder, with the error that a real driver gives for a VMM that was killed.
func (m *Machine) Crash() { m.stop(core.Errorf(core.CodeGuestFailed, "the fake machine crashed")) }

// SetHung makes the agent fall silent, or answer again. The machine can still be paused and captured.
func (m *Machine) SetHung(hung bool) { m.change(func() { m.hung = hung }) }

// SetUsage sets what Usage measures.
func (m *Machine) SetUsage(usage machine.Usage) { m.change(func() { m.usage = usage }) }

// LoseWrite makes the machine report machine.ErrWriteLost from now on.
func (m *Machine) LoseWrite() { m.change(func() { m.writeErr = machine.ErrWriteLost }) }

// Link implements machine.Machine. A fake machine has no Ethernet link; see Attach.
func (m *Machine) Link() io.ReadWriteCloser {
	panic("a fake machine has no link: set instance.Launcher.Attach to fake.Attach")
}

// Usage implements machine.Machine.
func (m *Machine) Usage() (machine.Usage, error) {
	if err := context.Cause(m.ctx); err != nil {
		return machine.Usage{}, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.usage, m.writeErr
}

// CheckWrites implements machine.Machine.
func (m *Machine) CheckWrites() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.writeErr
}

// Wait implements machine.Machine.
func (m *Machine) Wait(ctx context.Context) error {
	select {
	case <-m.ctx.Done():
		return context.Cause(m.ctx)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// begin runs a step's hooks, and fails if the machine has stopped by then.
func (m *Machine) begin(ctx context.Context, step Step) error {
	if err := m.driver.intercept(ctx, step, m); err != nil {
		return err
	}
	return context.Cause(m.ctx)
}

// Pause implements machine.Machine.
func (m *Machine) Pause(ctx context.Context) error {
	if err := m.begin(ctx, Pause); err != nil {
		return err
	}
	m.change(func() { m.paused = true })
	return m.CheckWrites()
}

// Resume implements machine.Machine.
func (m *Machine) Resume(ctx context.Context) error {
	if err := m.begin(ctx, Resume); err != nil {
		return err
	}
	m.change(func() { m.paused = false })
	return nil
}

// Capture implements machine.Machine.
func (m *Machine) Capture(ctx context.Context, into *snapshot.Writer) error {
	if err := m.begin(ctx, Capture); err != nil {
		return err
	}
	if !m.Paused() {
		return errors.New("only a paused machine can be captured")
	}
	if err := m.CheckWrites(); err != nil {
		return err
	}
	return into.SaveBytes(ctx, machine.MemoryPart, m.encode())
}

// GrowVolume implements machine.Machine.
func (m *Machine) GrowVolume(_ context.Context, drive int, size int64) error {
	return os.Truncate(m.volumes[drive].Path, size)
}

// Destroy implements machine.Machine.
func (m *Machine) Destroy() error {
	d := m.driver
	// After a first call, the folder may be that of a later machine.
	if d.machineIn(m.dir) != m {
		return nil
	}
	if err := d.intercept(context.Background(), Destroy, m); err != nil {
		return err
	}
	m.stop(errors.New("the fake machine was destroyed"))
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.machines, m.dir)
	return os.RemoveAll(m.dir)
}

// Console implements machine.Booted.
func (m *Machine) Console() string { return "" }

// Bake implements machine.Booted.
func (m *Machine) Bake(_ context.Context, dir string) error {
	m.stop(errors.New("the fake machine was baked"))
	return machine.Bake(dir, func() error {
		return os.WriteFile(filepath.Join(dir, machine.MemoryPart), m.encode(), 0o600)
	})
}
