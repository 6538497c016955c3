package guest

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"cubby/internal/guest/proto/wire"
)

// gvisor is gVisor's kernel. Its driver has made the mounts and the network,
// and looks after the volumes' file systems, which are the host's.
type gvisor struct{}

func (gvisor) boot() error {
	return runSteps(
		step{"put /tmp on the disk", uncoverTmp},
		// The cache is small, since each restore has to load everything in it.
		step{"mount /proc", func() error {
			return mountAll(mount{"proc", "/proc", "proc", 0, "dentry_cache_limit=16"})
		}},
		step{"write system files", writeSystemFiles},
		step{"mount control groups", func() error { return mountAll(mount{"cgroup", groupRoot, "cgroup", 0, "pids"}) }},
		step{"set up control groups", setUpGroups},
		step{"guard the memory", startMemoryGuard},
	)
}

// uncoverTmp undoes the tmpfs that gVisor mounts over an empty /tmp.
func uncoverTmp() error {
	if err := unix.Unmount("/tmp", 0); err != nil && !errors.Is(err, unix.EINVAL) {
		return err
	}
	return nil
}

// renew only lists the dead connections. gVisor gets the time and all randomness from the host, at each call.
func (gvisor) renew(r *wire.Refresh, _ *os.File) ([]wire.Connection, error) {
	if !r.ResetConnections {
		return nil, nil
	}
	var stale []wire.Connection
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		text, err := os.ReadFile(table)
		if err != nil {
			return nil, fmt.Errorf("list dead connections: %w", err)
		}
		stale = append(stale, connectionsIn(string(text))...)
	}
	return stale[:min(len(stale), wire.MaxStale)], nil
}

func (gvisor) hasBootID() bool { return true }

func (gvisor) mountVolume(drive int, volume wire.Volume) error {
	if err := mountAll(mount{wire.VolumeDir(drive), volume.Path, "", unix.MS_BIND, ""}); err != nil {
		return aboutPath(volume.Path, err)
	}
	return nil
}

func (gvisor) growVolume(*os.File, int64) error { return nil }

// freezeVolume flushes the kernel's cache to the host. Pausing the machine then stops further writes.
func (gvisor) freezeVolume(root *os.File, frozen bool) error {
	if !frozen {
		return nil
	}
	return unix.Syncfs(int(root.Fd()))
}
