// Package machine is the contract between Cubby and whatever isolates a guest.
// Every driver passes the suite in machinetest.
package machine

import (
	"context"
	"errors"
	"io"

	"cubby/internal/sandbox"
)

// ErrGone is returned by Adopt when no machine is running in the folder.
var ErrGone = errors.New("the machine is no longer running")

// Driver starts machines. A machine keeps all its files in one folder, which the
// driver makes, and runs on when the process that started it dies. A call that
// fails leaves neither process nor folder. All methods are safe for concurrent use.
type Driver interface {
	// Probe finds out, by trying the kernel, what this host can give. The answer is remembered.
	Probe(ctx context.Context, kernel string) (Info, error)
	// Boot starts a kernel on an empty disk. It returns before the guest is up.
	Boot(ctx context.Context, dir string, guest Guest) (Booted, error)
	// Restore starts a copy of a baked snapshot, which it never changes.
	Restore(ctx context.Context, dir string, root, snapshot string) (Machine, error)
	// Adopt takes over a machine that another process started. If it fails, call Remove.
	Adopt(ctx context.Context, dir string) (Machine, error)
	// Remove ends whatever runs in dir, in any state, and deletes dir. It never
	// harms another process that has since been given the machine's PID.
	Remove(dir string) error
}

// Machine is a running guest.
type Machine interface {
	// Link is the guest's only network: one Ethernet frame for each Read and Write.
	// Closing it lets go of the machine, which runs on until it is adopted or removed.
	Link() io.ReadWriteCloser
	// Usage measures what the machine takes of the host.
	Usage() (Usage, error)
	// Wait returns why the machine stopped, once it has, or else ctx's error.
	Wait(ctx context.Context) error
	// Destroy ends the machine, however hung, and deletes its folder. It can be repeated.
	Destroy() error
}

// Booted is a machine that started from its kernel.
type Booted interface {
	Machine
	// Console returns the last lines of the guest's console, as one line.
	Console() string
	// Bake stops the machine for good, and makes snapshot a durable folder of its state.
	Bake(ctx context.Context, snapshot string) error
}

// Guest is what to boot. It sees Root as its first drive, and its own disk as the second.
type Guest struct {
	Kernel, Initramfs, Root string
	Size                    sandbox.Size
}

// Info describes a driver on this host.
type Info struct {
	Driver    string
	Isolation sandbox.Isolation
	// Note says why the isolation is not stronger.
	Note string
	// Fingerprint changes whenever snapshots from before may not restore.
	Fingerprint string
}

// Usage counts what a machine does not share with others, in bytes.
type Usage struct {
	Memory, Disk int64
}
