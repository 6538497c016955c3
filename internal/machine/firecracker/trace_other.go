//go:build !amd64

package firecracker

import (
	"errors"

	"cubby/internal/machine/vmm"
)

// tracee lets the command line build where no guest can run.
type tracee struct{}

var errNotX86 = errors.New("guests are x86-64, and this host is not")

func seize(int) (*tracee, error)                     { return nil, errNotX86 }
func (*tracee) nextGuestRegion() (vmm.Region, error) { return vmm.Region{}, errNotX86 }
func (*tracee) mapOver(vmm.Region, int, int64) error { return errNotX86 }
func (*tracee) release() error                       { return errNotX86 }
