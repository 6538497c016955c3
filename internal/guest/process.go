package guest

import (
	"cmp"
	"errors"
	"os"
	"os/signal"
	"sync"
	"syscall"
)

// reaper starts child processes, and collects every exit. PID 1 inherits orphans, so no other code may call wait.
type reaper struct {
	mu      sync.Mutex
	waiting map[int]chan<- int
	// While frozen, nothing is started: a child that froze before its exec would block the agent too.
	frozen bool
	thawed sync.Cond
}

func startReaper() *reaper {
	r := &reaper{waiting: map[int]chan<- int{}}
	r.thawed.L = &r.mu
	ended := make(chan os.Signal, 1)
	signal.Notify(ended, syscall.SIGCHLD)
	go func() {
		for range ended {
			r.collect()
		}
	}()
	return r
}

func (r *reaper) collect() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if errors.Is(err, syscall.EINTR) {
			continue
		}
		if pid <= 0 {
			return
		}
		if exit, ours := r.waiting[pid]; ours {
			delete(r.waiting, pid)
			exit <- exitCode(status)
		}
	}
}

// setFrozen freezes or thaws all processes, at a moment when none is being started.
func (r *reaper) setFrozen(frozen bool) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.frozen = frozen
	r.thawed.Broadcast()
	lifetime.setFrozen(frozen)
	return system.freeze(frozen)
}

func (r *reaper) isFrozen() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.frozen
}

// exitCode reports a signal as shells do: as 128 plus the signal's number.
func exitCode(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

// process describes a program to start.
type process struct {
	// program defaults to argv[0].
	program  string
	argv     []string
	dir      string
	env      []string
	stdio    [3]*os.File
	extra    []*os.File // from descriptor 3
	group    group
	terminal bool
	user     *syscall.Credential
}

// spawn starts p in its own session, and returns where its exit code will arrive.
func (r *reaper) spawn(p process) (<-chan int, error) {
	var descriptors []uintptr
	for _, file := range append(p.stdio[:], p.extra...) {
		descriptors = append(descriptors, file.Fd())
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.frozen {
		r.thawed.Wait()
	}
	var pid int
	attributes := &syscall.SysProcAttr{Setsid: true, Setctty: p.terminal, Credential: p.user}
	err := system.forkInto(p.group, attributes, func() (err error) {
		settings := &syscall.ProcAttr{Dir: p.dir, Env: p.env, Files: descriptors, Sys: attributes}
		pid, err = syscall.ForkExec(cmp.Or(p.program, p.argv[0]), p.argv, settings)
		return err
	})
	if err != nil {
		return nil, err
	}
	exit := make(chan int, 1)
	r.waiting[pid] = exit
	return exit, nil
}
