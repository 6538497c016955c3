package profile

import (
	"context"
	"fmt"

	"cubby/internal/core"
	"cubby/internal/host/supervisor"
	"cubby/internal/machine/agentclient"
)

// WriteBack implements host.Logins. Only an exclusive profile takes anything from a task, and only from a guest that
// has the current generation.
func (m *Manager) WriteBack(ctx context.Context, guest supervisor.Guest) error {
	p, err := m.profileOf(ctx, guest.Binding)
	if err != nil || !p.Exclusive {
		return err
	}
	login, err := m.currentLogin(ctx, p)
	if err != nil || login.ID == "" {
		return err
	}
	status, err := guest.Agent.TakeLogout(ctx)
	if err != nil || loginIDOf(status.Tag) != login.ID {
		return err
	}
	return m.writeBack(ctx, guest.Agent, login, planOf(p, login))
}

// writeBack stores the login's part of a guest's state as the generation's new revision, if it has changed.
func (s *services) writeBack(ctx context.Context, guest *agentclient.Client, login core.Login, p plan) error {
	stored, err := s.guestState(ctx, login)
	if err != nil {
		return err
	}
	inGuest, err := guest.ReadLogin(ctx)
	if err != nil {
		return err
	}
	revised := loginPart(inGuest, stored, p)
	if revised.Equal(stored) {
		return nil
	}
	sealed, err := s.sealJSON("state", login.ID, revised)
	if err != nil {
		return err
	}
	if err := s.store.Logins.Revise(ctx, login.ID, sealed); err != nil {
		return fmt.Errorf("store the generation's new cookies and storage: %w", err)
	}
	return nil
}
