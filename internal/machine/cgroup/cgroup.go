// Package cgroup locates, reads and removes a machine's control groups. The driver's program creates them.
package cgroup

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
)

// Root is where control groups are mounted.
const Root = "/sys/fs/cgroup"

// Groups are the folders of one guest's control groups.
type Groups struct {
	// Memory is the group with the memory controller. It holds all the guest's processes.
	Memory string   `json:"memory"`
	All    []string `json:"all"`
	// Unified is set for version 2 of control groups.
	Unified bool `json:"unified,omitempty"`
}

// IsUnified reports whether the host has version 2 alone.
func IsUnified() bool {
	var root unix.Statfs_t
	return unix.Statfs(Root, &root) == nil && root.Type == unix.CGROUP2_SUPER_MAGIC
}

// Path returns a version 2 group's path relative to Root.
func (g Groups) Path() string { return strings.TrimPrefix(g.Memory, Root) }

// For returns where a guest's groups belong: below the server's own group, or on version 2, beside it.
func For(id string) (Groups, error) {
	own, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return Groups{}, fmt.Errorf("find the host's control groups: %w", err)
	}
	found := groupsIn(Root, string(own), id, IsUnified())
	if found.Memory == "" {
		return found, errors.New("the host's control groups have no memory controller")
	}
	return found, nil
}

// groupsIn implements For. own is the text of /proc/self/cgroup.
func groupsIn(root, own, id string, unified bool) Groups {
	found := Groups{Unified: unified}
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
				parent = filepath.Join(root, controller) // a container sees only its own subtree
			}
			group := filepath.Join(parent, id)
			found.All = append(found.All, group)
			if unified || controller == "memory" {
				found.Memory = group
			}
		}
	}
	return found
}

// ByVersion returns first on version 1 of control groups, and second on version 2.
func (g Groups) ByVersion(first, second string) string {
	if g.Unified {
		return second
	}
	return first
}

// Total adds up the named counters in one of the memory group's files.
func (g Groups) Total(file string, names ...string) (total int64, err error) {
	text, err := os.ReadFile(filepath.Join(g.Memory, file))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENODEV) {
		return 0, machine.ErrGone
	}
	if err != nil {
		return 0, err
	}
	for line := range strings.Lines(string(text)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		if !slices.Contains(names, name) {
			continue
		}
		number, err := strconv.ParseInt(value, 10, 64)
		if err != nil {
			return 0, fmt.Errorf("read %s in %s: %w", name, file, err)
		}
		total += number
	}
	return total, nil
}

// RanOutOfMemory reports whether the host's OOM killer has killed a process of the group.
func (g Groups) RanOutOfMemory() bool {
	// A group that has gone counts no kills.
	kills, _ := g.Total(g.ByVersion("memory.oom_control", "memory.events"), "oom_kill")
	return kills > 0
}

// ForbidSwap keeps a version 2 group from swapping. It does nothing on a kernel that does not account for swap.
func (g Groups) ForbidSwap() error {
	path := filepath.Join(g.Memory, "memory.swap.max")
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return os.WriteFile(path, []byte("0"), 0)
}

// Remove deletes the groups. They must be empty, or have only processes that are exiting.
func (g Groups) Remove() error {
	var errs []error
	for _, dir := range g.All {
		errs = append(errs, removeGroup(dir))
	}
	return errors.Join(errs...)
}

// removeGroup retries while the group is busy, because a killed process takes a moment to leave it.
func removeGroup(dir string) error {
	deadline := time.Now().Add(10 * time.Second)
	for {
		err := syscall.Rmdir(dir)
		switch {
		// On a read-only mount, the group was never made.
		case err == nil, errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.EROFS):
			return nil
		case !errors.Is(err, syscall.EBUSY) || time.Now().After(deadline):
			return fmt.Errorf("remove %s: %w", dir, err)
		}
		time.Sleep(time.Millisecond)
	}
}
