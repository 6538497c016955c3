// Package cgroup knows where a machine's control groups are on the host. Its driver's program makes them.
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

// Root is where they are mounted.
const Root = "/sys/fs/cgroup"

// Groups are the folders of a guest's.
type Groups struct {
	// Memory is the one with the memory controller, and holds all the guest's processes.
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

// Path names a group of version 2 from the root of them all.
func (g Groups) Path() string { return strings.TrimPrefix(g.Memory, Root) }

// For returns where a guest's belong: below the server's own, or on version 2, beside it.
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

// groupsIn takes the text of /proc/self/cgroup.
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
				parent = filepath.Join(root, controller) // a container is shown only its own part
			}
			if found.All = append(found.All, filepath.Join(parent, id)); unified || controller == "memory" {
				found.Memory = filepath.Join(parent, id)
			}
		}
	}
	return found
}

// ByVersion picks the name that the host's control groups use.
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
	for line := range strings.Lines(string(text)) {
		if name, value, _ := strings.Cut(strings.TrimSpace(line), " "); slices.Contains(names, name) {
			number, parseErr := strconv.ParseInt(value, 10, 64)
			total, err = total+number, errors.Join(err, parseErr)
		}
	}
	return total, err
}

// RanOutOfMemory reports whether the host has killed a member for want of it.
func (g Groups) RanOutOfMemory() bool {
	kills, _ := g.Total(g.ByVersion("memory.oom_control", "memory.events"), "oom_kill") // a group that has gone says nothing
	return kills > 0
}

// ForbidSwap is for version 2, and does nothing on a kernel that does not account for swap.
func (g Groups) ForbidSwap() error {
	path := filepath.Join(g.Memory, "memory.swap.max")
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return os.WriteFile(path, []byte("0"), 0)
}

// Remove deletes groups that are empty, or soon will be.
func (g Groups) Remove() (err error) {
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
