package qemu

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"cubby/internal/disk"
	"cubby/internal/machine"
	"cubby/internal/machine/pidfd"
	"cubby/internal/tail"
)

const (
	identityName    = "process.json"
	identityVersion = 1
	// vmmNiceness lets the server, and so a delete, run ahead of spinning guests.
	vmmNiceness = 5
)

// identity finds a machine's process again. The marker is on its command line:
// a PID alone may have passed to another process.
type identity struct {
	Version int    `json:"version"`
	Marker  string `json:"marker"`
	PID     int    `json:"pid,omitempty"`
}

// process is a running QEMU.
type process struct {
	*pidfd.Process
	output tail.Buffer
	// state is set when it has ended, unless the process was adopted.
	state *os.ProcessState
}

func (c *command) start() (*process, error) {
	dir, err := os.Open(c.dir)
	defer func() {
		for _, file := range append(c.files, dir) {
			_ = file.Close() // nothing was written through these
		}
	}()
	// The marker is saved first, so that a crash in between leaves a process that can be found.
	id, idPath := identity{Version: identityVersion, Marker: "cubby-" + rand.Text()}, filepath.Join(c.dir, identityName)
	if err := errors.Join(err, c.err, disk.WriteManifest(idPath, id)); err != nil {
		return nil, err
	}
	p := &process{}
	cmd := exec.Command(c.program, append([]string{"-name", id.Marker}, c.args...)...)
	cmd.Dir = fmt.Sprintf("/proc/self/fd/%d", dir.Fd())
	cmd.Env = []string{}
	cmd.ExtraFiles = c.files
	cmd.Stdout, cmd.Stderr = &p.output, &p.output
	cmd.SysProcAttr = confinement(c.kvm)
	if err := cmd.Start(); err != nil {
		return nil, explainStart(err)
	}
	id.PID = cmd.Process.Pid
	p.Process, err = pidfd.Open(id.PID, func() {
		_ = cmd.Wait() // the state says it all
		p.state = cmd.ProcessState
	})
	if err != nil {
		return nil, errors.Join(err, cmd.Process.Kill(), cmd.Wait())
	}
	// Both are best efforts: should memory run out all the same, a guest goes before the server.
	_ = os.WriteFile(fmt.Sprintf("/proc/%d/oom_score_adj", p.PID), []byte("1000"), 0)
	_ = syscall.Setpriority(syscall.PRIO_PGRP, p.PID, vmmNiceness)
	if err := disk.WriteManifest(idPath, id); err != nil {
		return nil, errors.Join(err, p.kill())
	}
	return p, nil
}

func (p *process) kill() error { return pidfd.Kill(p.Process) }

// cause says why the process ended.
func (p *process) cause() error {
	var reason string
	switch {
	case p.state == nil:
		return errors.New("the machine stopped: its kernel panicked or shut down, or QEMU was killed")
	case p.state.Success():
		reason = "the guest's kernel panicked or shut down"
	default:
		reason = "QEMU ended with " + p.state.String()
	}
	if output := p.output.Last(12); output != "" {
		reason += ": " + output
	}
	return errors.New(reason)
}

// findProcess returns the process of the machine in dir, or machine.ErrGone.
func findProcess(dir string) (*process, error) {
	var id identity
	if err := disk.ReadManifest(filepath.Join(dir, identityName), identityVersion, &id); err != nil {
		// The file is not synced: only a restart of the host, which ends the process too, can damage it.
		return nil, fmt.Errorf("%w: %w", machine.ErrGone, err)
	}
	candidates := []int{id.PID}
	if id.PID == 0 {
		entries, err := os.ReadDir("/proc")
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if pid, err := strconv.Atoi(entry.Name()); err == nil {
				candidates = append(candidates, pid)
			}
		}
	}
	for _, pid := range candidates {
		found, err := pidfd.Find(pid, func(pid int) bool { return hasMarker(pid, id.Marker) })
		if found != nil || err != nil {
			return &process{Process: found}, err
		}
	}
	return nil, machine.ErrGone
}

func hasMarker(pid int, marker string) bool {
	commandLine, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return err == nil && bytes.Contains(commandLine, []byte("\x00-name\x00"+marker+"\x00"))
}

// privateMemory is what ending the process would free: its copies of guest
// pages, its own heap, and its page tables.
func (p *process) privateMemory() (int64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, machine.ErrGone
	}
	var total int64
	for line := range bytes.Lines(status) {
		name, value, _ := bytes.Cut(line, []byte(":"))
		if slices.Contains([]string{"RssAnon", "VmSwap", "VmPTE"}, string(name)) {
			kilobytes, parseErr := strconv.ParseInt(string(bytes.Trim(value, " \t\nkB")), 10, 64)
			total, err = total+kilobytes<<10, errors.Join(err, parseErr)
		}
	}
	return total, err
}
