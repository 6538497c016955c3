package guest

import (
	"cmp"
	"errors"
	"os"
	"os/signal"
	"sync"
	"syscall"
)

// reaper collects every child. PID 1 inherits orphans, so nothing else may wait.
type reaper struct {
	mu      sync.Mutex
	waiting map[int]chan<- int
}

func startReaper() *reaper {
	r := &reaper{waiting: map[int]chan<- int{}}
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

func exitCode(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

type process struct {
	// program is argv[0] if it is empty.
	program  string
	argv     []string
	dir      string
	env      []string
	stdio    [3]*os.File
	group    group
	terminal bool
	user     *syscall.Credential
}

// spawn starts p in its own session, and returns where its exit code will arrive.
func (r *reaper) spawn(p process) (<-chan int, error) {
	groupFD, err := syscall.Open(string(p.group), syscall.O_DIRECTORY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer syscall.Close(groupFD)
	r.mu.Lock()
	defer r.mu.Unlock()
	pid, err := syscall.ForkExec(cmp.Or(p.program, p.argv[0]), p.argv, &syscall.ProcAttr{
		Dir:   p.dir,
		Env:   p.env,
		Files: []uintptr{p.stdio[0].Fd(), p.stdio[1].Fd(), p.stdio[2].Fd()},
		Sys: &syscall.SysProcAttr{
			Setsid: true, Setctty: p.terminal, Credential: p.user,
			UseCgroupFD: true, CgroupFD: groupFD,
		},
	})
	if err != nil {
		return nil, err
	}
	exit := make(chan int, 1)
	r.waiting[pid] = exit
	return exit, nil
}
