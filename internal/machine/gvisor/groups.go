package gvisor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"cubby/internal/machine/cgroup"
	"cubby/internal/machine/pidfd"
)

// groups are the control groups that runsc makes for a guest.
type groups struct{ cgroup.Groups }

// forRunsc returns the groups' path for runsc's configuration. On version 2 the path is absolute, because only then
// does runsc enable the controllers from the root down.
func (g groups) forRunsc() string {
	return g.ByVersion(filepath.Base(g.Memory), g.Path())
}

// memory returns the guest's use of memory, without the page cache, which the host can drop.
func (g groups) memory() (int64, error) {
	return g.Total("memory.stat", g.ByVersion("rss", "anon"), "shmem", g.ByVersion("swap", "pagetables"))
}

// limitMemory sets the groups' limit. It leaves room beyond guestMB for the guest's kernel, and for the agent to act
// before the host kills the guest.
func (g groups) limitMemory(guestMB int) error {
	const kernelMB = 512
	bytes := strconv.Itoa((guestMB + guestMB/8 + kernelMB) << 20)
	path := filepath.Join(g.Memory, g.ByVersion("memory.limit_in_bytes", "memory.max"))
	return os.WriteFile(path, []byte(bytes), 0)
}

// killAll kills every process in the groups. owns reports whether a process ID still belongs to the guest.
func (g groups) killAll(owns func(pid int) bool) error {
	deadline := time.Now().Add(time.Minute)
	for {
		list, err := os.ReadFile(filepath.Join(g.Memory, "cgroup.procs"))
		if len(list) == 0 {
			if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENODEV) {
				return nil // the group has been removed
			}
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("the processes in %s did not die", g.Memory)
		}
		if err := errors.Join(err, killBatch(string(list), owns)); err != nil {
			return err
		}
		time.Sleep(time.Millisecond)
	}
}

// killBatch kills the first processes of a list that has one ID a line. It takes only a few, since each needs a
// descriptor, and most end with the guest's kernel anyway.
func killBatch(list string, owns func(pid int) bool) error {
	const batch = 64
	var members []*pidfd.Process
	var errs []error
	for _, field := range strings.Fields(list)[:min(batch, strings.Count(list, "\n"))] {
		pid, _ := strconv.Atoi(field) // the kernel prints only numbers
		member, err := pidfd.Find(pid, owns)
		errs = append(errs, err)
		if member != nil {
			members = append(members, member)
		}
	}
	errs = append(errs, pidfd.Kill(members...))
	return errors.Join(errs...)
}
