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
	// renew makes the kernel of a restored copy unique and current. Keep is the caller's own connection.
	// It returns the dead connections that it could not reset.
	renew(r *wire.Refresh, keep *os.File) ([]wire.Connection, error)
	// hasBootID reports whether the kernel has made its boot id even before that is first read.
	hasBootID() bool

	// forkInto calls fork so that the child is in g from its first instruction.
	forkInto(g group, attributes *syscall.SysProcAttr, fork func() error) error
	// kill tells every process in g, and below it, to end, and reports whether all have.
	kill(g group) (empty bool, err error)
	// freeze holds the processes of commands and of the browser, or lets them go on, if a copy needs that.
	freeze(frozen bool) error
	// checkCapture returns what keeps the guest from being captured now.
	checkCapture() error

	mountVolume(drive int, volume wire.Volume) error
	growVolume(root *os.File, size int64) error
	// freezeVolume leaves a volume's drive as an unmount would, or lets it be written again.
	freezeVolume(root *os.File, frozen bool) error
}

// system is the kernel that the agent runs on. Main sets it, once.
var system kernel = linux{}
