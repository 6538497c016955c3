package profile

import (
	"cmp"
	"context"
	"slices"

	"cubby/internal/core"
	"cubby/internal/host"
)

// View is a profile as its owner may see it.
type View struct {
	core.Profile
	// Logins are oldest first, and Snapshots has the snapshot of each.
	Logins    []core.Login
	Snapshots []core.Snapshot
}

// Current returns the generation in service, or one with no ID.
func (v View) Current() core.Login {
	if at := slices.IndexFunc(v.Logins, func(l core.Login) bool { return l.ID == v.LoginID }); at >= 0 {
		return v.Logins[at]
	}
	return core.Login{}
}

const loginRequired = "login_required"

// Status sums the profile up. Clients see it, so a name never changes.
func (v View) Status() string {
	switch current := v.Current(); {
	case v.Revoked:
		return "revoked"
	case current.LoggedOut || (current.ID == "" && v.Failure != "" && v.Cause != core.CauseInterrupted):
		return loginRequired
	case current.ID == "":
		return "new"
	}
	return "ready"
}

// Warning says what would go unnoticed, if anything.
func (v View) Warning() string {
	switch {
	case v.Check.None:
		return "it has --no-check, so its login is never checked or renewed, and a task that is logged out ends as if it were not"
	case v.LoginID != "" && lacksCheck(v.Profile, v.Current()):
		return "its login has no check for these settings yet; its next use derives one, or fails"
	}
	return ""
}

func (m *Manager) view(ctx context.Context, p core.Profile) (v View, err error) {
	v.Profile = p
	v.Logins, err = m.Store.Logins(ctx, p.ID)
	for _, login := range v.Logins {
		snapshot, _ := m.Store.SnapshotIncludingDeleted(ctx, login.SnapshotID) // it may just have been dropped, and only its size is shown
		v.Snapshots = append(v.Snapshots, snapshot)
	}
	return v, err
}

// Get describes a profile.
func (m *Manager) Get(ctx context.Context, tenant, name string) (View, error) {
	p, err := m.named(ctx, tenant, name)
	if err != nil {
		return View{}, err
	}
	return m.view(ctx, p)
}

// List describes a tenant's profiles, by name.
func (m *Manager) List(ctx context.Context, tenant string) ([]View, error) {
	profiles, err := m.Store.Profiles(ctx, tenant)
	views := make([]View, len(profiles))
	for i := 0; i < len(profiles) && err == nil; i++ {
		views[i], err = m.view(ctx, profiles[i])
	}
	return views, err
}

// Persisted lists a tenant's profiles as things that outlive a task.
func (m *Manager) Persisted(ctx context.Context, tenant string) (list []host.Persisted, err error) {
	views, err := m.List(ctx, tenant)
	for _, v := range views {
		list = append(list, host.Persisted{
			Kind: "profile", Name: v.Name, Reason: v.Reason, CreatedAt: v.CreatedAt, LastUsedAt: cmp.Or(v.LastUsedAt, v.CreatedAt),
			SizeBytes: core.StoredBytes(v.Snapshots...), Reset: "cubby profile reset " + v.Name,
		})
	}
	return list, err
}
