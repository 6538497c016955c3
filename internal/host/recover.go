package host

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"

	"cubby/internal/capacity"
	"cubby/internal/gateway"
	"cubby/internal/instance"
	"cubby/internal/machine"
	"cubby/internal/sandbox"
)

const adoptLimit = 30 * time.Second

// recover runs at every start, since any stop may have been a crash.
func (h *Host) recover(ctx context.Context) error {
	records, err := h.Store.UnendedSandboxes(ctx)
	if err != nil {
		return err
	}
	recorded := map[string]bool{}
	var work errgroup.Group
	work.SetLimit(4 * runtime.NumCPU())
	for _, record := range records {
		recorded[record.ID] = true
		work.Go(func() error {
			if record.Status == sandbox.Running {
				return h.adopt(record)
			}
			h.destroy(record, &ending{sandbox.EventDeleted, "the server stopped while creating or deleting it"}, nil)
			return nil
		})
	}
	if err := work.Wait(); err != nil {
		return err
	}
	folders, err := os.ReadDir(h.machineDir(""))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, folder := range folders {
		if !recorded[folder.Name()] {
			h.Logger.Warn("removing a machine that has no record", "sandbox", folder.Name())
			err = errors.Join(err, h.Launcher.Driver.Remove(h.machineDir(folder.Name())))
		}
	}
	return err
}

func (h *Host) adopt(record sandbox.Sandbox) error {
	// Not the start-up's context: an interrupt now must not pass for a lost machine.
	ctx, cancel := context.WithTimeout(h.ctx, adoptLimit)
	defer cancel()
	var adopted *instance.Instance
	policy, err := gateway.ParsePolicy(record.Network.Allow, record.Network.Deny)
	if err == nil {
		adopted, err = h.Launcher.Adopt(ctx, h.machineDir(record.ID), policy, record.AgentToken)
	}
	if err != nil {
		reason := "a new server could not take it over: " + err.Error()
		if errors.Is(err, machine.ErrGone) {
			reason = "its machine stopped while the server was down"
		}
		h.destroy(record, &ending{sandbox.EventFailed, reason}, nil)
		return nil
	}
	claim := h.Ledger.Assume(capacity.Request{Tenant: sandbox.Tenant{Name: record.Tenant}, Size: record.Size})
	_, err = h.keep(record, claim, func(l *live) error {
		l.instance = adopted
		l.mu.Lock()
		l.unwatched++
		l.mu.Unlock()
		h.reconnect(l)
		return nil
	})
	return err
}

// reconnect runs on the keeper, so that a hung guest delays only its own calls.
func (h *Host) reconnect(l *live) {
	reason := "a new server took it over; its network connections were reset"
	ctx, cancel := context.WithTimeout(l.ctx, adoptLimit)
	defer cancel()
	if err := l.instance.Reconnect(ctx); err != nil {
		reason = "a new server took it over, but could not reset its connections: " + err.Error()
	}
	if err := h.Store.AddEvent(l.ctx, l.id, sandbox.Event{Time: time.Now(), Type: sandbox.EventAdopted, Reason: reason}); err != nil {
		h.Logger.Error("could not save an event", "sandbox", l.id, "error", err)
	}
	h.Logger.Info("sandbox adopted", "sandbox", l.id, "tenant", l.tenant, "reason", reason)
}
