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

// groups are those that runsc makes for a guest.
type groups struct{ cgroup.Groups }

// forRunsc is how the groups are named to runsc. On version 2, it enables the controllers from the root down only for an absolute path.
func (g groups) forRunsc() string {
	return g.ByVersion(filepath.Base(g.Memory), g.Path())
}

// memory leaves out the files that the host has cached for the guest, which it can drop.
func (g groups) memory() (int64, error) {
	return g.Total("memory.stat", g.ByVersion("rss", "anon"), "shmem", g.ByVersion("swap", "pagetables"))
}

// limitMemory leaves room beyond the guest's own memory for its kernel, and for its agent to act first.
func (g groups) limitMemory(guestMB int) error {
	const kernelMB = 512
	bytes := strconv.Itoa((guestMB + guestMB/8 + kernelMB) << 20)
	return os.WriteFile(filepath.Join(g.Memory, g.ByVersion("memory.limit_in_bytes", "memory.max")), []byte(bytes), 0)
}

// empty kills every process in the groups.
func (g groups) empty(owns func(pid int) bool) error {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Millisecond) {
		list, err := os.ReadFile(filepath.Join(g.Memory, "cgroup.procs"))
		if len(list) == 0 {
			if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENODEV) {
				return nil
			}
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("the processes in %s did not die", g.Memory)
		}
		// A few at a time, since each takes a descriptor, and most end with the guest's kernel anyway.
		const batch = 64
		var members []*pidfd.Process
		for _, field := range strings.Fields(string(list))[:min(batch, strings.Count(string(list), "\n"))] {
			pid, _ := strconv.Atoi(field) // the kernel prints numbers
			member, findErr := pidfd.Find(pid, owns)
			if err = errors.Join(err, findErr); member != nil {
				members = append(members, member)
			}
		}
		if err := errors.Join(err, pidfd.Kill(members...)); err != nil {
			return err
		}
	}
}
