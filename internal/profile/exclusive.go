package profile

import (
	"context"

	"cubby/internal/core"
	"cubby/internal/host/supervisor"
	"cubby/internal/machine/agentclient"
)

// WriteBack implements host.Logins. Only an exclusive profile takes anything from a task.
func (m *Manager) WriteBack(ctx context.Context, guest supervisor.Guest) error {
	p, err := m.bound(ctx, guest.Binding)
	if err != nil || !p.Exclusive {
		return err
	}
	login, err := m.currentLogin(ctx, p)
	if err != nil || login.ID == "" {
		return err
	}
	seen, err := guest.Agent.TakeLogout(ctx)
	if err != nil || loginIn(seen.Tag) != login.ID {
		return err
	}
	return m.writeBack(ctx, guest.Agent, login, planOf(p, login))
}

// writeBack stores the login's part of a guest's state as its generation's.
func (m *Manager) writeBack(ctx context.Context, guest *agentclient.Client, login core.Login, p plan) error {
	stored, err := m.stateOf(ctx, login)
	if err != nil {
		return err
	}
	task, err := guest.ReadLogin(ctx)
	if err != nil {
		return err
	}
	if task = loginPart(task, stored, p); task.Equal(stored) {
		return nil
	}
	sealed, err := m.seal("state", login.ID, task)
	if err != nil {
		return err
	}
	return m.Store.ReviseLogin(ctx, login.ID, sealed)
}
