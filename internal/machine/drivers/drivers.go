// Package drivers picks the driver that a server starts its guests with.
package drivers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"cubby/internal/core"
	"cubby/internal/machine"
	"cubby/internal/machine/firecracker"
	"cubby/internal/machine/gvisor"
	"cubby/internal/machine/qemu"
)

// Auto chooses the strongest isolation that works: Firecracker, then QEMU on KVM, then gVisor, then emulation.
const Auto = "auto"

// Names are the values of --driver.
var Names = []string{Auto, firecracker.Name, qemu.Name, gvisor.Name}

// Options are the operator's choices.
type Options struct {
	Name, CacheDir string
	// Minimum, if set, is the weakest isolation that a guest is started with.
	Minimum core.Isolation
	Rates   machine.Rates
}

// candidate is a driver, or the reason that it is missing.
type candidate struct {
	machine.Driver
	missing error
}

func (c candidate) probe(ctx context.Context, kernel string) (machine.Info, error) {
	if c.missing != nil {
		return machine.Info{}, c.missing
	}
	return c.Probe(ctx, kernel)
}

// Chooser is a machine.Driver that delegates to the best driver. It chooses at the first probe, since trying KVM needs
// a kernel. It adopts and removes the machines of any driver, which an earlier server may have left.
type Chooser struct {
	Options
	firecracker, qemu, gvisor candidate

	mu     sync.Mutex
	chosen machine.Driver
	// note says why no stronger driver was chosen.
	note string
	// whyNotFirecracker has a line for each cause.
	whyNotFirecracker string
}

// New returns a chooser, or an error if it is already clear that no guest could start.
func New(ctx context.Context, options Options) (*Chooser, error) {
	if !slices.Contains(Names, options.Name) {
		return nil, fmt.Errorf("this Cubby has no driver %q", options.Name)
	}
	c := &Chooser{Options: options}
	c.qemu.Driver, c.qemu.missing = qemu.New(qemu.Options{CacheDir: options.CacheDir})
	c.gvisor.Driver, c.gvisor.missing = gvisor.New(ctx, gvisor.Options{CacheDir: options.CacheDir})
	if c.Name == Auto || c.Name == firecracker.Name {
		firecrackerOptions := firecracker.Options{CacheDir: options.CacheDir, Rates: options.Rates}
		c.firecracker.Driver, c.firecracker.missing = firecracker.New(ctx, firecrackerOptions)
	}
	switch {
	case c.Name == firecracker.Name:
		return c, c.firecracker.missing
	case c.Name == qemu.Name:
		return c, c.qemu.missing
	case c.Name == Auto && (c.firecracker.missing == nil || c.qemu.missing == nil):
		return c, nil
	}
	_, err := c.allowed(ctx, "")
	return c, err
}

// Probe implements machine.Driver. It answers even if the isolation is below the minimum.
func (c *Chooser) Probe(ctx context.Context, kernel string) (machine.Info, error) {
	_, info, err := c.probe(ctx, kernel)
	return info, err
}

// probe returns the chosen driver and its description. It chooses first, unless that has been done.
func (c *Chooser) probe(ctx context.Context, kernel string) (_ machine.Driver, _ machine.Info, err error) {
	c.mu.Lock()
	if c.chosen == nil {
		c.chosen, c.note, err = c.choose(ctx, kernel)
	}
	chosen, note, whyNotFirecracker := c.chosen, c.note, c.whyNotFirecracker
	c.mu.Unlock()
	if err != nil {
		return nil, machine.Info{}, err
	}
	info, err := chosen.Probe(ctx, kernel)
	info.Note, info.WhyNotPreferred = note, whyNotFirecracker
	return chosen, info, err
}

// choose returns a driver, and a note on why no stronger driver was taken: causes, a semicolon, and remedies.
func (c *Chooser) choose(ctx context.Context, kernel string) (machine.Driver, string, error) {
	if c.Name != Auto && c.Name != firecracker.Name {
		c.whyNotFirecracker = "the server was told to use " + c.Name + "; " +
			"use --driver firecracker, as docs/guides/host.md shows"
		return c.chooseFallback(ctx, kernel)
	}
	_, err := c.firecracker.probe(ctx, kernel)
	switch {
	case err == nil:
		c.whyNotFirecracker = ""
		return c.firecracker.Driver, "", nil
	case c.Name == firecracker.Name || ctx.Err() != nil:
		return nil, "", err
	}
	c.whyNotFirecracker = err.Error()
	return c.chooseFallback(ctx, kernel)
}

// chooseFallback is choose among the drivers other than Firecracker.
func (c *Chooser) chooseFallback(ctx context.Context, kernel string) (machine.Driver, string, error) {
	if c.Name == gvisor.Name {
		const note = "the server was told to use gVisor, and did not try KVM; " +
			"use --driver auto on a host with a working /dev/kvm"
		return c.gvisor.Driver, note, c.gvisor.missing
	}
	vm, vmErr := c.qemu.probe(ctx, kernel)
	noKVM := vm.Note
	switch {
	case vmErr == nil && vm.Isolation == core.KVM:
		return c.qemu.Driver, "", nil
	case vmErr == nil && c.Name == qemu.Name:
		return c.qemu.Driver, joinNotes(noKVM, "the server was told to use QEMU; use --driver auto for gVisor"), nil
	case vmErr != nil && (c.Name == qemu.Name || ctx.Err() != nil):
		return nil, "", vmErr
	case vmErr != nil:
		noKVM = vmErr.Error()
	}
	_, err := c.gvisor.probe(ctx, kernel)
	switch {
	case err == nil:
		return c.gvisor.Driver, noKVM, nil
	case vmErr != nil || ctx.Err() != nil || core.CodeOf(err) == core.CodeHostBusy:
		// A temporary failure of gVisor is no reason to fall back to emulation, which is no boundary.
		return nil, "", errors.Join(vmErr, err)
	default:
		return c.qemu.Driver, joinNotes(noKVM, err.Error()), nil
	}
}

// joinNotes merges two notes, each a cause, a semicolon and a remedy, into one of the same form.
func joinNotes(first, second string) string {
	firstCause, firstRemedy, _ := strings.Cut(first, "; ")
	secondCause, secondRemedy, _ := strings.Cut(second, "; ")
	return fmt.Sprintf("%s, and %s; %s, or else %s", firstCause, secondCause, firstRemedy, secondRemedy)
}

// allowed returns the chosen driver, unless it gives less than the minimum.
func (c *Chooser) allowed(ctx context.Context, kernel string) (machine.Driver, error) {
	chosen, info, err := c.probe(ctx, kernel)
	if err != nil {
		return nil, err
	}
	if !info.Isolation.AtLeast(c.Minimum) {
		return nil, core.Errorf(core.CodeIsolationUnavailable,
			"the server's --min-isolation is %s, and this host gives only %s: %s", c.Minimum, info.Isolation, info.Note)
	}
	return chosen, nil
}

// Boot implements machine.Driver.
func (c *Chooser) Boot(ctx context.Context, dir string, guest machine.Guest) (machine.Booted, error) {
	chosen, err := c.allowed(ctx, guest.Kernel)
	if err != nil {
		return nil, err
	}
	return chosen.Boot(ctx, dir, guest)
}

// Restore implements machine.Driver. A probe must have come first.
func (c *Chooser) Restore(ctx context.Context, dir string, from machine.Source) (machine.Machine, error) {
	chosen, err := c.allowed(ctx, "")
	if err != nil {
		return nil, err
	}
	return chosen.Restore(ctx, dir, from)
}

// Adopt implements machine.Driver.
func (c *Chooser) Adopt(ctx context.Context, dir string) (machine.Machine, error) {
	var owner candidate
	switch {
	case firecracker.Owns(dir):
		return firecracker.Adopt(ctx, dir)
	case gvisor.Owns(dir):
		owner = c.gvisor
	case qemu.Owns(dir):
		owner = c.qemu
	default:
		return nil, machine.ErrGone
	}
	if owner.missing != nil {
		return nil, owner.missing
	}
	return owner.Adopt(ctx, dir)
}

// Remove implements machine.Driver.
func (*Chooser) Remove(dir string) error { return Remove(dir) }

// Remove ends the machine in dir, whichever driver's it is, and needs no driver's program.
func Remove(dir string) error {
	switch {
	case firecracker.Owns(dir):
		return firecracker.Remove(dir)
	case gvisor.Owns(dir):
		return gvisor.Remove(dir)
	default:
		return qemu.Remove(dir)
	}
}
