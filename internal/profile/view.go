package profile

import (
	"cmp"
	"context"
	"fmt"

	"cubby/internal/core"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/host"
)

// The results of View.Status. Clients see them, so a name never changes.
const (
	statusNew           = "new"
	statusReady         = "ready"
	statusLoginRequired = "login_required"
	statusRevoked       = "revoked"
)

// View is a profile as its owner may see it.
type View struct {
	core.Profile
	// Logins are the generations, oldest first. Snapshots has the snapshot of each.
	Logins    []core.Login
	Snapshots []core.Snapshot
}

// Current returns the current generation. If there is none, the result has no ID.
func (v View) Current() core.Login {
	for _, login := range v.Logins {
		if login.ID == v.LoginID {
			return login
		}
	}
	return core.Login{}
}

// Status sums the profile up in one word.
func (v View) Status() string {
	current := v.Current()
	firstLoginFailed := current.ID == "" && v.Failure != "" && v.Cause != core.CauseInterrupted
	switch {
	case v.Revoked:
		return statusRevoked
	case current.LoggedOut || firstLoginFailed:
		return statusLoginRequired
	case current.ID == "":
		return statusNew
	}
	return statusReady
}

// Warning says why a logout would go unnoticed, or returns "".
func (v View) Warning() string {
	switch {
	case v.Check.None:
		return "it has --no-check, so its login is never checked or renewed, " +
			"and a task that is logged out ends as if it were not"
	case v.LoginID != "" && lacksCheck(v.Profile, v.Current()):
		return "its login has no check for these settings yet; its next use derives one, or fails"
	}
	return ""
}

func (s *services) view(ctx context.Context, p core.Profile) (View, error) {
	logins, err := s.generations(ctx, p.ID)
	if err != nil {
		return View{}, err
	}
	view := View{Profile: p, Logins: logins}
	for _, login := range logins {
		// The error is ignored: the generation may just have been dropped, and only the snapshot's size is shown.
		snapshot, _ := s.store.Snapshots.GetIncludingDeleted(ctx, login.SnapshotID)
		view.Snapshots = append(view.Snapshots, snapshot)
	}
	return view, nil
}

// Get describes a profile.
func (m *Manager) Get(ctx context.Context, tenant, name string) (View, error) {
	p, err := m.profileNamed(ctx, tenant, name)
	if err != nil {
		return View{}, err
	}
	return m.view(ctx, p)
}

// List describes a tenant's profiles, by name.
func (m *Manager) List(ctx context.Context, tenant string) ([]View, error) {
	profiles, err := m.store.Profiles.List(ctx, tenant)
	if err != nil {
		return nil, fmt.Errorf("list the profiles: %w", err)
	}
	views := make([]View, len(profiles))
	for i, p := range profiles {
		views[i], err = m.view(ctx, p)
		if err != nil {
			return nil, err
		}
	}
	return views, nil
}

// Persisted lists a tenant's profiles as things that outlive a task.
func (m *Manager) Persisted(ctx context.Context, tenant string) (list []host.Persisted, err error) {
	views, err := m.List(ctx, tenant)
	if err != nil {
		return nil, err
	}
	for _, v := range views {
		list = append(list, host.Persisted{
			Kind:       "profile",
			Name:       v.Name,
			Reason:     v.Reason,
			CreatedAt:  v.CreatedAt,
			LastUsedAt: cmp.Or(v.LastUsedAt, v.CreatedAt),
			SizeBytes:  core.StoredBytes(v.Snapshots...),
			Reset:      "cubby profile reset " + v.Name,
		})
	}
	return list, nil
}

// Current returns a profile and its current generation, for the choice of a host.
// If there is no such profile, the error is store.ErrNotFound.
func (m *Manager) Current(ctx context.Context, tenant, name string) (core.Profile, core.Login, error) {
	p, err := m.store.Profiles.Get(ctx, tenant, name)
	if err != nil {
		return p, core.Login{}, err
	}
	login, err := m.currentLogin(ctx, p)
	return p, login, err
}

// LoginPage returns the page to which the site of a sandbox's profile sends those who are logged out.
// The result matches no page if the sandbox has no profile, the profile has been deleted, or the page is not known.
func (m *Manager) LoginPage(ctx context.Context, binding core.Binding) (wire.LoginPage, error) {
	if binding.ProfileID == "" {
		return wire.LoginPage{}, nil
	}
	p, err := m.profileOf(ctx, binding)
	if core.CodeOf(err) == core.CodeProfileNotFound {
		return wire.LoginPage{}, nil
	}
	if err != nil {
		return wire.LoginPage{}, err
	}
	login, err := m.currentLogin(ctx, p)
	if err != nil {
		return wire.LoginPage{}, err
	}
	return planOf(p, login).rules.Page, nil
}
