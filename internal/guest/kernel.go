package guest

import (
	"os"
	"syscall"

	"cubby/internal/guest/proto/wire"
)

// kernel is all that the agent does differently on Linux and on gVisor.
type kernel interface {
	// boot takes the guest from its first instruction to a usable system.
	boot() error
	// renew gives a restored copy's kernel fresh randomness and the current time, and resets its dead connections.
	// It spares keep, the caller's own connection. It returns the dead connections that it could not reset.
	renew(r *wire.Refresh, keep *os.File) ([]wire.Connection, error)
	// hasBootID reports whether the kernel has made its boot id even before that is first read.
	hasBootID() bool

	// forkInto calls fork so that the child is in g from its first instruction.
	forkInto(g group, attributes *syscall.SysProcAttr, fork func() error) error
	// kill tells every process in g, and below it, to end, and reports whether all have.
	kill(g group) (empty bool, err error)
	// freeze suspends or resumes the processes of commands and of the browser, if this kernel's copies need that.
	freeze(frozen bool) error
	// checkCapture returns the reason why the guest cannot be captured now, or nil.
	checkCapture() error

	mountVolume(drive int, volume wire.Volume) error
	growVolume(root *os.File, size int64) error
	// freezeVolume leaves a volume's drive as an unmount would, or lets it be written again.
	freezeVolume(root *os.File, frozen bool) error
}

// system is the kernel that the agent runs on. Main sets it, once.
var system kernel = linux{}
