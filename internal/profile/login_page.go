package profile

import (
	"context"

	"cubby/internal/core"
	"cubby/internal/guest/proto/wire"
)

// LoginPage returns where the site of a sandbox's profile sends those who are logged out. That is nowhere if it has no profile any more, or none is known.
func (m *Manager) LoginPage(ctx context.Context, binding core.Binding) (wire.LoginPage, error) {
	if binding.ProfileID == "" {
		return wire.LoginPage{}, nil
	}
	p, err := m.bound(ctx, binding)
	if core.CodeOf(err) == core.CodeProfileNotFound {
		return wire.LoginPage{}, nil
	} else if err != nil {
		return wire.LoginPage{}, err
	}
	login, err := m.currentLogin(ctx, p)
	return planOf(p, login).rules.Page, err
}
