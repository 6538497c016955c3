package gvisor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"cubby/internal/machine"
	"cubby/internal/machine/pidfd"
)

const groupRoot = "/sys/fs/cgroup"

// groups are the folders of the host's control groups that runsc makes for a guest.
type groups struct {
	// Memory is the one with the memory controller, and holds all the guest's processes.
	Memory string   `json:"memory"`
	All    []string `json:"all"`
	// Unified is set for version 2 of control groups.
	Unified bool `json:"unified,omitempty"`
}

// groupsFor knows where runsc will put the groups: below the server's own, or on version 2, beside it.
func groupsFor(id string) (groups, error) {
	var root unix.Statfs_t
	own, err := os.ReadFile("/proc/self/cgroup")
	if err := errors.Join(err, unix.Statfs(groupRoot, &root)); err != nil {
		return groups{}, fmt.Errorf("find the host's control groups: %w", err)
	}
	found := groupsIn(groupRoot, string(own), id, root.Type == unix.CGROUP2_SUPER_MAGIC)
	if found.Memory == "" {
		return found, errors.New("the host's control groups have no memory controller")
	}
	return found, nil
}

// groupsIn takes the text of /proc/self/cgroup.
func groupsIn(root, own, id string, unified bool) groups {
	found := groups{Unified: unified}
	for line := range strings.Lines(own) {
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3)
		if len(fields) < 3 || (fields[1] == "") != unified {
			continue
		}
		for controller := range strings.SplitSeq(strings.TrimPrefix(fields[1], "name="), ",") {
			parent := filepath.Join(root, controller, fields[2])
			if unified {
				parent = filepath.Join(root, filepath.Dir(fields[2]))
			}
			if _, err := os.Stat(parent); err != nil {
				parent = filepath.Join(root, controller) // a container is shown only its own part
			}
			if found.All = append(found.All, filepath.Join(parent, id)); unified || controller == "memory" {
				found.Memory = filepath.Join(parent, id)
			}
		}
	}
	return found
}

// forRunsc is how the groups are named to runsc. On version 2, it enables the controllers from the root down only for an absolute path.
func (g groups) forRunsc() string {
	return g.byVersion(filepath.Base(g.Memory), strings.TrimPrefix(g.Memory, groupRoot))
}

// byVersion picks the name that the host's control groups use.
func (g groups) byVersion(first, second string) string {
	if g.Unified {
		return second
	}
	return first
}

// total adds up the named counters in one of the memory group's files.
func (g groups) total(file string, names ...string) (total int64, err error) {
	text, err := os.ReadFile(filepath.Join(g.Memory, file))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENODEV) {
		return 0, machine.ErrGone
	}
	for line := range strings.Lines(string(text)) {
		if name, value, _ := strings.Cut(strings.TrimSpace(line), " "); slices.Contains(names, name) {
			number, parseErr := strconv.ParseInt(value, 10, 64)
			total, err = total+number, errors.Join(err, parseErr)
		}
	}
	return total, err
}

// memory leaves out the files that the host has cached for the guest, which it can drop.
func (g groups) memory() (int64, error) {
	return g.total("memory.stat", g.byVersion("rss", "anon"), "shmem", g.byVersion("swap", "pagetables"))
}

func (g groups) ranOutOfMemory() bool {
	kills, _ := g.total(g.byVersion("memory.oom_control", "memory.events"), "oom_kill") // a group that has gone says nothing
	return kills > 0
}

// limitMemory leaves room beyond the guest's own memory for its kernel, and for its agent to act first.
func (g groups) limitMemory(guestMB int) error {
	const kernelMB = 512
	bytes := strconv.Itoa((guestMB + guestMB/8 + kernelMB) << 20)
	return os.WriteFile(filepath.Join(g.Memory, g.byVersion("memory.limit_in_bytes", "memory.max")), []byte(bytes), 0)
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

func (g groups) remove() (err error) {
	for _, dir := range g.All {
		removeErr := syscall.Rmdir(dir)
		for deadline := time.Now().Add(10 * time.Second); errors.Is(removeErr, syscall.EBUSY) && time.Now().Before(deadline); {
			time.Sleep(time.Millisecond)
			removeErr = syscall.Rmdir(dir)
		}
		// On a read-only mount, it was never made.
		if removeErr != nil && !errors.Is(removeErr, fs.ErrNotExist) && !errors.Is(removeErr, syscall.EROFS) {
			err = errors.Join(err, fmt.Errorf("remove %s: %w", dir, removeErr))
		}
	}
	return err
}
