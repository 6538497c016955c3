// Package machine is the contract between Cubby and whatever isolates a guest.
// Every driver passes the suite in machinetest.
package machine

import (
	"context"
	"errors"
	"io"

	"cubby/internal/core"
	"cubby/internal/storage/snapshot"
)

// ErrGone is returned by Adopt when no machine is running in the folder.
var ErrGone = errors.New("the machine is no longer running")

// ErrWriteLost is returned by Usage, CheckWrites, Pause or Capture once the host has failed to store what a guest
// wrote. The guest's file systems cannot be trusted after that, so it must not be saved.
var ErrWriteLost = errors.New("the host could not store what it wrote, as happens when the host's disk is full")

// ErrMemoryRefused is returned by Restore for a saved machine whose memory must not run here. Its disk can be booted.
var ErrMemoryRefused = errors.New("the saved memory is not safe to restore")

// ErrVersionMissing is returned by Restore if the driver needs the version that saved the machine, and lacks it.
var ErrVersionMissing = errors.New("the version that saved the memory is not installed")

// MemoryPart is the part of a capture that a restore puts into the host's memory. The others go to its disk.
const MemoryPart = "memory"

// Driver starts machines. A machine keeps all its files in one folder, which the
// driver makes, and runs on when the process that started it dies. A call that
// fails leaves neither process nor folder. All methods are safe for concurrent use.
type Driver interface {
	// Probe finds out what isolation this host can give, by trying to boot the kernel. The answer is cached.
	Probe(ctx context.Context, kernel string) (Info, error)
	// Boot starts a kernel. It returns before the guest is up.
	Boot(ctx context.Context, dir string, guest Guest) (Booted, error)
	// Restore starts a copy of a saved machine, which it never changes.
	Restore(ctx context.Context, dir string, from Source) (Machine, error)
	// Adopt takes over a machine that another process started, and leaves it paused. If it fails, call Remove.
	Adopt(ctx context.Context, dir string) (Machine, error)
	// Remove ends whatever runs in dir, in any state, and deletes dir. It never
	// harms another process that has since been given the machine's PID.
	Remove(dir string) error
}

// Machine is a running guest.
type Machine interface {
	// Link is the guest's only network: one Ethernet frame for each Read and Write.
	// Closing the link detaches from the machine, which runs on until it is adopted or removed.
	Link() io.ReadWriteCloser
	// Usage measures the host's memory and disk that the machine uses.
	Usage() (Usage, error)
	// CheckWrites fails if the guest may have been told that a flush of a volume worked, and it did not.
	CheckWrites() error
	// Wait returns why the machine stopped, once it has, or else ctx's error.
	Wait(ctx context.Context) error
	// Pause stops the guest's processors, and returns when its drives are idle. Pause and Resume are idempotent.
	Pause(ctx context.Context) error
	Resume(ctx context.Context) error
	// Capture adds a paused machine's state, all but its volumes, to a snapshot.
	Capture(ctx context.Context, into *snapshot.Writer) error
	// GrowVolume makes a writable volume's file larger, and tells the guest's kernel. If the error is
	// errors.ErrUnsupported, the file is larger, and the guest has the room once it has been restored.
	GrowVolume(ctx context.Context, drive int, size int64) error
	// Destroy ends the machine, even if it hangs, and deletes its folder. It is idempotent.
	Destroy() error
}

// Booted is a machine that started from its kernel.
type Booted interface {
	Machine
	// Console returns the last lines of the guest's console, as one line.
	Console() string
	// Bake stops the machine for good, and saves its state durably in the folder named snapshot.
	Bake(ctx context.Context, snapshot string) error
}

// Guest is what to boot. It sees Root as its first drive, and its own disk as the second.
type Guest struct {
	Kernel, Initramfs, Root string
	Size                    core.Size
	// From, if set, gives the guest a saved machine's disk and volumes. Such a guest can be captured, but not baked.
	From *Source
}

// Source is a saved machine.
type Source struct {
	Root string
	// Baked is the folder that Bake made.
	Baked string
	// Changes, if set, is a capture of a machine that descends from the baked snapshot.
	Changes *snapshot.Snapshot
	// Forked says that other machines may start from Changes too, so that its memory is worth sharing.
	Forked bool
	// Volumes become the guest's drives from the third on. Their sizes are at most core.MaxVolumeMB.
	Volumes []Volume
}

// Volume is a file that a guest sees as a drive. The guest's flushes reach the host's storage.
type Volume struct {
	Path     string
	ReadOnly bool
	// MountPath names the volume in errors.
	MountPath string
	// Trusted is set if no guest has written the volume's blocks directly. A driver that mounts volumes on the host
	// refuses an untrusted volume.
	Trusted bool
}

// Info describes a driver on this host.
type Info struct {
	core.Platform
	Isolation core.Isolation
	// Note says why the isolation is not stronger.
	Note string
	// WhyNotPreferred says why the driver is not the one for production.
	WhyNotPreferred string
	// Fingerprint changes whenever older snapshots may fail to restore.
	Fingerprint string
	// RestoresOnSavingVersion is set if a restored machine runs on the version that saved it, which may not be VMM.
	RestoresOnSavingVersion bool
	Capabilities
}

// Capabilities are all that truly differs between drivers. Code outside a driver asks these, never its name.
type Capabilities struct {
	// Linux is set if a guest has a Linux kernel of its own, with modules, routing tables and drives. Such a guest writes
	// its volumes' blocks directly.
	Linux bool
	// SharedMemory is set if the copies of a template share the memory that they have not written.
	SharedMemory bool
	// SurvivesUpgrades is set if later versions of the driver's program can usually restore memory saved by this version.
	SurvivesUpgrades bool
	// RateLimits is set if the driver enforces the server's Rates.
	RateLimits bool
}

// Rates are a guest's I/O limits for each second. Zero means no limit.
type Rates struct {
	// DiskMB and DiskOps are for each drive.
	DiskMB, DiskOps int
	// NetworkMB is for each direction.
	NetworkMB int
}

// Usage counts what a machine does not share with others, in bytes.
type Usage struct {
	Memory, Disk int64
}
