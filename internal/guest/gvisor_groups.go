package guest

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// gVisor has version 1 of control groups. They keep track of processes, and can neither kill nor freeze them.

// forkInto moves its own thread there for the moment, since a child inherits that thread's group.
func (*gvisor) forkInto(g group, _ *syscall.SysProcAttr, fork func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	thread := []byte(strconv.Itoa(syscall.Gettid()))
	if err := os.WriteFile(string(g)+"/tasks", thread, 0); err != nil {
		return err
	}
	defer func() { _ = os.WriteFile(groupRoot+"/tasks", thread, 0) }() // if left there, it is still never signalled
	return fork()
}

func (*gvisor) kill(g group) (bool, error) {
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
			return nil // one below may just have been removed
		}
		return err
	})
	return pids, err
}

// freeze uses the signals of job control. A parent is stopped before its children and goes on after
// them, so a shell never takes its job for suspended. What the user has stopped stays so.
func (k *gvisor) freeze(frozen bool) error {
	if !frozen {
		for _, pid := range slices.Backward(k.stopped) {
			_ = syscall.Kill(pid, syscall.SIGCONT) // it may have been killed
		}
		k.stopped = nil
		return nil
	}
	// Past this, a parent that has not stopped is held in the kernel, as after vfork, and is not waited for.
	const patience = 50 * time.Millisecond
	signalled := map[int]bool{}
	for began := time.Now(); ; {
		parents, err := runningProcesses()
		waiting := len(parents)
		for pid, parent := range parents {
			_, parentRuns := parents[parent]
			if signalled[pid] {
				waiting--
			} else if !parentRuns || (signalled[parent] && time.Since(began) > patience) {
				_ = syscall.Kill(pid, syscall.SIGSTOP) // it may have ended
				signalled[pid], k.stopped = true, append(k.stopped, pid)
			}
		}
		if err != nil || waiting == 0 && (len(parents) == 0 || time.Since(began) > patience) {
			return err
		}
	}
}

// runningProcesses returns the parent of each process of a command or the browser that has neither stopped nor ended.
func runningProcesses() (map[int]int, error) {
	commands, commandsErr := group(commandGroups).members()
	browser, browserErr := browserGroup.members()
	parents := map[int]int{}
	for _, pid := range append(commands, browser...) {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)) // one that has ended has no fields
		// The name before these may hold anything.
		fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		if len(fields) > 1 && !strings.ContainsAny(fields[0], "TtZX") {
			parents[pid], _ = strconv.Atoi(fields[1]) // the kernel prints a number
		}
	}
	return parents, errors.Join(commandsErr, browserErr)
}
