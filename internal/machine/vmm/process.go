package vmm

import (
	"bytes"
	"context"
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
	"time"

	"cubby/internal/core"
	"cubby/internal/machine"
	"cubby/internal/machine/pidfd"
	"cubby/internal/storage/snapshot"
	"cubby/internal/sys/disk"
	"cubby/internal/sys/tail"
)

const (
	identityName    = "process.json"
	identityVersion = 1
	// niceness gives the server priority over busy guests, so that it can still delete them.
	niceness = 5
)

// Identity is the record by which a machine's process is found again. Marker is among the process's arguments, because
// a PID alone may have been reused.
type Identity struct {
	Version int `json:"version"`
	// Program names the VMM in messages.
	Program string `json:"program"`
	Marker  string `json:"marker"`
	PID     int    `json:"pid,omitempty"`
	// Birth identifies the process even if a guest has compromised it and rewritten its arguments; see birthOf.
	Birth string `json:"birth,omitempty"`
}

// NewIdentity saves an identity before its process starts, so that the process can be found even after a crash.
func NewIdentity(dir, program string) (Identity, error) {
	id := Identity{Version: identityVersion, Program: program, Marker: "cubby-" + rand.Text()}
	return id, disk.WriteManifest(filepath.Join(dir, identityName), id)
}

// ReadIdentity returns the identity of the machine in dir, or machine.ErrGone.
func ReadIdentity(dir string) (id Identity, err error) {
	if err := disk.ReadManifest(filepath.Join(dir, identityName), identityVersion, &id); err != nil {
		// The file is not synced: only a restart of the host, which ends the process too, can damage it.
		return id, fmt.Errorf("%w: %w", machine.ErrGone, err)
	}
	return id, nil
}

// Process is a running VMM.
type Process struct {
	*pidfd.Process
	// Output is the tail of the guest's console and of the VMM's own messages.
	Output tail.Buffer
	// FinishOutput, if set, adds the last of Output once the process has ended. It may be called more than once.
	FinishOutput func()
	program      string
	// state is set when the process has ended, unless it was adopted.
	state *os.ProcessState
	// drained, if set, is closed when Output is complete.
	drained chan struct{}
}

// Follow copies a pipe into Output until EOF, and closes it. Reads are paced, so that a flooding guest costs little.
func (p *Process) Follow(pipe *os.File) {
	p.drained = make(chan struct{})
	go func() {
		defer close(p.drained)
		defer pipe.Close()
		text := make([]byte, 16<<10)
		for {
			size, err := pipe.Read(text)
			_, _ = p.Output.Write(text[:size]) // a buffer does not fail
			if err != nil {
				return
			}
			time.Sleep(10 * time.Millisecond)
		}
	}()
}

// Track takes charge of a command that was started with the identity's marker. After an error, the command has ended.
func (p *Process) Track(dir string, id Identity, cmd *exec.Cmd) (err error) {
	id.PID, id.Birth, p.program = cmd.Process.Pid, birthOf(cmd.Process.Pid), id.Program
	p.Process, err = pidfd.Open(id.PID, func() {
		_ = cmd.Wait() // the state says it all
		p.state = cmd.ProcessState
	})
	if err != nil {
		return errors.Join(err, cmd.Process.Kill(), cmd.Wait())
	}
	// Both settings are best effort. If memory runs out, the host should kill a guest before the server.
	_ = os.WriteFile(fmt.Sprintf("/proc/%d/oom_score_adj", p.PID), []byte("1000"), 0)
	_ = syscall.Setpriority(syscall.PRIO_PGRP, p.PID, niceness)
	if err := disk.WriteManifest(filepath.Join(dir, identityName), id); err != nil {
		return errors.Join(err, p.Kill())
	}
	return nil
}

// Kill ends the process, and waits until it has.
func (p *Process) Kill() error { return pidfd.Kill(p.Process) }

// Wait returns why the process ended, once it has, or else ctx's error.
func (p *Process) Wait(ctx context.Context) error {
	select {
	case <-p.Done():
	case <-ctx.Done():
		return ctx.Err()
	}
	if p.drained != nil {
		<-p.drained
	}
	if p.FinishOutput != nil {
		p.FinishOutput()
	}
	var reason string
	switch {
	case p.state == nil:
		reason = "the machine stopped: its kernel panicked or shut down, or " + p.program + " was killed"
	case p.state.Success():
		reason = "the guest's kernel panicked or shut down"
	default:
		reason = p.program + " ended with " + p.state.String()
	}
	if output := p.Output.Last(12); output != "" {
		reason += ": " + output
	}
	// A VMM that exits with an error of its own points to the operator's set-up, and not to the guest.
	if p.state == nil || p.state.Success() || p.state.Sys().(syscall.WaitStatus).Signal() == syscall.SIGKILL {
		return core.Errorf(core.CodeGuestFailed, "%s", reason)
	}
	return errors.New(reason)
}

// Explain returns the most useful error for a failed start: a dying VMM's exit says more than a broken connection.
func (p *Process) Explain(ctx context.Context, err error) error {
	if _, damaged := errors.AsType[*snapshot.DamageError](err); damaged {
		return err // the VMM dies of the damage, but cannot name it
	}
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-p.Done():
		return p.Wait(context.WithoutCancel(ctx))
	case <-time.After(time.Second):
		return err
	}
}

// Find returns the process of the machine in dir, or machine.ErrGone.
func Find(dir string) (*Process, error) { return find(dir, hasMarker) }

func find(dir string, matches func(pid int, id Identity) bool) (*Process, error) {
	id, err := ReadIdentity(dir)
	if err != nil {
		return nil, err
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
		found, err := pidfd.Find(pid, func(pid int) bool { return matches(pid, id) })
		if found != nil || err != nil {
			return &Process{Process: found, program: id.Program}, err
		}
	}
	return nil, machine.ErrGone
}

// End kills the process of the machine in dir, if it has one.
func End(dir string) error {
	p, err := find(dir, func(pid int, id Identity) bool {
		return hasMarker(pid, id) || (id.Birth != "" && birthOf(pid) == id.Birth)
	})
	if errors.Is(err, machine.ErrGone) {
		return nil
	}
	if err != nil {
		return err
	}
	return p.Kill()
}

func hasMarker(pid int, id Identity) bool {
	commandLine, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return err == nil && bytes.Contains(commandLine, []byte("\x00"+id.Marker+"\x00"))
}

// birthOf returns a string that is unique to a process: boot id, PID and start time. It is empty once the process ends.
func birthOf(pid int) string {
	const state, threads, startTime = 0, 17, 19
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) <= startTime || (string(fields[state]) == "Z" && string(fields[threads]) == "1") {
		return ""
	}
	return fmt.Sprintf("%s %d %s", bootID(), pid, fields[startTime])
}

func bootID() []byte {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // without it, boots are not told apart
	return bytes.TrimSpace(id)
}

// Usage counts the disk in dir, and the memory that ending the process would
// free: its copies of guest pages, its own heap, and its page tables.
func (p *Process) Usage(dir string) (usage machine.Usage, err error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID))
	if errors.Is(err, fs.ErrNotExist) {
		return usage, machine.ErrGone
	}
	for line := range bytes.Lines(status) {
		name, value, _ := bytes.Cut(line, []byte(":"))
		if slices.Contains([]string{"RssAnon", "VmSwap", "VmPTE"}, string(name)) {
			kilobytes, parseErr := strconv.ParseInt(string(bytes.Trim(value, " \t\nkB")), 10, 64)
			usage.Memory, err = usage.Memory+kilobytes<<10, errors.Join(err, parseErr)
		}
	}
	used, diskErr := disk.Used(filepath.Join(dir, machine.DiskName))
	usage.Disk = used
	return usage, errors.Join(err, diskErr)
}
