package host

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"cubby/internal/core"
	"cubby/internal/host/capacity"
	"cubby/internal/machine"
	"cubby/internal/machine/instance"
)

const adoptLimit = 30 * time.Second

// recover runs at every start, since any stop may have been a crash. It returns
// when each machine has been adopted or removed; lost ones come back after that.
func (h *Host) recover(ctx context.Context) error {
	awake, awakeErr := h.Store.AwakeSandboxes(ctx)
	interrupted, interruptedErr := h.Store.InterruptedSandboxes(ctx)
	volumes, volumesErr := h.Store.VolumeIDs(ctx)
	if err := errors.Join(awakeErr, interruptedErr, volumesErr); err != nil {
		return err
	}
	var machines []string
	for _, record := range awake {
		machines = append(machines, record.ID)
	}
	if err := errors.Join(
		h.removeStrays(h.machineDir(""), machines, h.Launcher.Driver.Remove),
		h.trimSnapshots(ctx), os.RemoveAll(h.transferDir("")),
		h.removeStrays(h.volumeFolder("").Dir, volumes, os.RemoveAll),
	); err != nil {
		return err
	}
	var settled sync.WaitGroup
	turns := make(slots, 4*runtime.NumCPU())
	for _, record := range append(awake, interrupted...) {
		settled.Add(1)
		l, err := h.hold(record.Tenant, record.ID, func(l *live) {
			l.setRecord(record)
			l.storedAs = record.Status
			turns <- struct{}{}
			goOn := h.takeOver(l)
			<-turns
			settled.Done()
			goOn()
		})
		if err != nil {
			return err
		}
		h.letGo(l)
	}
	settled.Wait()
	return nil
}

// removeStrays removes what is in a folder with no record to name it.
func (h *Host) removeStrays(dir string, ids []string, remove func(path string) error) error {
	recorded := make(map[string]bool, len(ids))
	for _, id := range ids {
		recorded[id] = true
	}
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if path := filepath.Join(dir, entry.Name()); !recorded[entry.Name()] {
			h.Logger.Warn("removing what has no record", "path", path)
			err = errors.Join(err, remove(path))
		}
	}
	return err
}

// takeOver settles a sandbox's machine. What needs the guest, which may be hung or slow, it returns to be done later.
func (h *Host) takeOver(l *live) (goOn func()) {
	abandon := func(how core.EventType, reason string) func() {
		l.end(how, reason)
		h.tearDown(l)
		return func() {}
	}
	switch status := l.record.Status; {
	case l.record.Errand:
		return abandon(core.EventDeleted, "the server stopped")
	case status == core.Hibernated:
		return func() { h.revive(l) }
	case status == core.Creating, status == core.Stopping:
		return abandon(core.EventDeleted, "the server stopped while creating or deleting it")
	}
	adopted, err := h.adopt(l)
	if err == nil {
		l.claim = h.Ledger.Assume(capacity.Request{Tenant: core.Tenant{Name: l.tenant}, Size: l.record.Size})
		h.watch(l, adopted)
		h.resumeTurn(l)
		l.run.halted, l.run.volumesAtRest = true, true
		return func() { h.reconnect(l) }
	}
	reason := "a new server could not take it over: " + err.Error()
	if errors.Is(err, machine.ErrGone) {
		reason = "its machine stopped while the server was down"
	}
	if !l.record.Recoverable() {
		return abandon(core.EventFailed, reason)
	}
	h.loseMachine(l, reason, err)
	return func() { h.revive(l) }
}

func (h *Host) adopt(l *live) (*instance.Instance, error) {
	record := l.record
	if !record.Isolation.AtLeast(h.MinIsolation) {
		return nil, fmt.Errorf("its isolation is %s, and the server's --min-isolation is %s", record.Isolation, h.MinIsolation)
	}
	// Not the start-up's context: an interrupt now must not pass for a lost machine.
	ctx, cancel := context.WithTimeout(h.ctx, adoptLimit)
	defer cancel()
	rules, err := h.watchEgress(ctx, l)
	if err != nil {
		return nil, err
	}
	return h.Launcher.Adopt(ctx, h.machineDir(record.ID), rules, record.AgentToken)
}

// resumeTurn does not wait: a profile may have become exclusive while several of its sandboxes ran.
func (h *Host) resumeTurn(l *live) {
	ctx, cancel := context.WithTimeout(l.ctx, time.Second)
	defer cancel()
	l.turn, _ = h.takeTurn(ctx, l.record)
}

// reconnect lets an adopted guest run on, unless its owner has paused it.
func (h *Host) reconnect(l *live) {
	record := l.record
	if record.Saved {
		record.StartedAt = now() // it has stood still since the last server stopped
	}
	l.mu.Lock()
	l.unwatched++
	l.mu.Unlock()
	defer h.watchLogin(l)
	event := core.Event{Time: now(), Type: core.EventAdopted, Reason: "a new server took it over; its network connections were reset"}
	if record.Status == core.Paused {
		h.note(l, record, event)
		return
	}
	record.Saved = false
	h.note(l, record, event)
	h.carryOn(l)
	l.touch()
	l.setOpen(true)
}
