// Package fake is a machine driver for tests. Its machines are Go values, and each has an agent that speaks the real
// wire protocol over net.Pipe. A guest's state survives a capture and a restore, as a real guest's does.
//
// Every wait is on a channel or a timer, so the driver works inside testing/synctest. The real gateway does not:
// netstack parks its goroutines in a way that stops the fake clock. So an instance.Launcher that has this driver
// must have Attach too.
package fake

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"cubby/internal/core"
	"cubby/internal/machine"
)

// Name is the driver's name in records.
const Name = "fake"

// Driver is a machine.Driver whose machines live in memory. Like real machines, they outlive the server that started
// them, so one Driver serves all the servers of a test. It is safe for concurrent use.
type Driver struct {
	mu   sync.Mutex
	info machine.Info
	// machines has the machines that have a folder, by that folder.
	machines     map[string]*Machine
	interceptors []*interceptor
	counts       map[Step]int
	handlers     Handlers
}

// NewDriver returns a driver with no machines, whose isolation is that of KVM.
func NewDriver() *Driver {
	return &Driver{
		info: machine.Info{
			Platform:     core.Platform{Driver: Name, VMM: "1.0", CPU: "a fake processor"},
			Isolation:    core.KVM,
			Fingerprint:  "fake 1.0",
			Capabilities: machine.Capabilities{Linux: true},
		},
		machines: map[string]*Machine{},
		counts:   map[Step]int{},
	}
}

// ChangeInfo changes what Probe says, as an upgrade or a move to another host would.
func (d *Driver) ChangeInfo(change func(*machine.Info)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	change(&d.info)
}

// Machine returns the machine whose folder has the given name, or nil. A sandbox's folder is named for its id.
func (d *Driver) Machine(id string) *Machine {
	for _, m := range d.Machines() {
		if m.ID() == id {
			return m
		}
	}
	return nil
}

// Machines returns the machines that have not been destroyed or removed, even those that have crashed.
func (d *Driver) Machines() []*Machine {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Collect(maps.Values(d.machines))
}

// Probe implements machine.Driver.
func (d *Driver) Probe(context.Context, string) (machine.Info, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.info, nil
}

// Boot implements machine.Driver.
func (d *Driver) Boot(ctx context.Context, dir string, guest machine.Guest) (machine.Booted, error) {
	state := Guest{Disk: newDisk()}
	var volumes []machine.Volume
	if guest.From != nil {
		saved, err := load(ctx, *guest.From)
		if err != nil {
			return nil, err
		}
		state = Guest{Disk: saved.Disk, Memory: Memory{Login: saved.SavedLogin}}
		volumes = guest.From.Volumes
	}
	m := newMachine(d, dir, state, volumes)
	if err := d.start(ctx, Boot, m); err != nil {
		return nil, err
	}
	return m, nil
}

// Restore implements machine.Driver.
func (d *Driver) Restore(ctx context.Context, dir string, from machine.Source) (machine.Machine, error) {
	state, err := load(ctx, from)
	if err != nil {
		return nil, err
	}
	m := newMachine(d, dir, state, from.Volumes)
	if err := d.start(ctx, Restore, m); err != nil {
		return nil, err
	}
	return m, nil
}

// start makes a new machine's folder, and lists the machine.
func (d *Driver) start(ctx context.Context, step Step, m *Machine) error {
	if err := d.intercept(ctx, step, m); err != nil {
		return err
	}
	if err := machine.MakeFolder(m.dir); err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.machines[m.dir] = m
	return nil
}

// Adopt implements machine.Driver.
func (d *Driver) Adopt(ctx context.Context, dir string) (machine.Machine, error) {
	m := d.machineIn(dir)
	if m == nil || m.ctx.Err() != nil {
		return nil, machine.ErrGone
	}
	if err := d.intercept(ctx, Adopt, m); err != nil {
		return nil, err
	}
	m.change(func() { m.paused = true })
	return m, nil
}

// Remove implements machine.Driver.
func (d *Driver) Remove(dir string) error {
	if m := d.machineIn(dir); m != nil {
		return m.Destroy()
	}
	return os.RemoveAll(dir)
}

func (d *Driver) machineIn(dir string) *Machine {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.machines[dir]
}

// PowerOff stops every machine and leaves its folder, as a restart of the host does.
func (d *Driver) PowerOff() {
	for _, m := range d.Machines() {
		m.stop(errors.New("the host lost power"))
	}
}

// load reads the guest that a bake or a capture has saved.
func load(ctx context.Context, from machine.Source) (guest Guest, err error) {
	var text []byte
	if from.Changes != nil {
		text, err = from.Changes.LoadBytes(ctx, machine.MemoryPart)
	} else {
		text, err = os.ReadFile(filepath.Join(from.Baked, machine.MemoryPart))
	}
	if err != nil {
		return Guest{}, err
	}
	if err := json.Unmarshal(text, &guest); err != nil {
		return Guest{}, fmt.Errorf("decode the saved guest: %w", err)
	}
	return guest, nil
}
