package guest

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
)

// gVisor has version 1 of control groups. They keep track of processes, and can neither kill nor freeze them.

// forkInto moves the calling thread into g during the fork, since a child inherits that thread's group.
func (gvisor) forkInto(g group, _ *syscall.SysProcAttr, fork func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	thread := []byte(strconv.Itoa(syscall.Gettid()))
	if err := os.WriteFile(string(g)+"/tasks", thread, 0); err != nil {
		return err
	}
	// If moving back fails, the thread is still safe: members never lists the agent.
	defer func() { _ = os.WriteFile(groupRoot+"/tasks", thread, 0) }()
	return fork()
}

func (gvisor) kill(g group) (bool, error) {
	members, err := g.members()
	for _, pid := range members {
		_ = syscall.Kill(pid, syscall.SIGKILL) // it may have ended
	}
	return len(members) == 0, err
}

// members lists the processes in g and below it, but never the agent.
func (g group) members() (pids []int, err error) {
	err = filepath.WalkDir(string(g), func(path string, entry fs.DirEntry, err error) error {
		var list []byte
		if err == nil && entry.IsDir() {
			list, err = os.ReadFile(path + "/cgroup.procs")
		}
		for field := range strings.FieldsSeq(string(list)) {
			if pid, _ := strconv.Atoi(field); pid > 1 {
				pids = append(pids, pid)
			}
		}
		if path != string(g) {
			return nil // a group below g may just have been removed
		}
		return err
	})
	return pids, err
}

// freeze does nothing. gVisor has no freezer, and needs none: a copy has its own time and randomness from the start.
// SIGSTOP is no substitute: gVisor sends SIGHUP to a group with a stopped member whenever another member ends.
func (gvisor) freeze(bool) error { return nil }
