package fleet

// This file has a member's cached view of the hosts, and the admin's changes to them.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"cubby/internal/core"
	"cubby/internal/storage/store"
)

// peer is a host as it was last read from the database.
type peer struct {
	core.Host
	// ctx ends when the host is found to be lost.
	ctx    context.Context
	cancel context.CancelFunc
	// placed counts the sandboxes that this host has placed there since that host's report was read.
	placed int64
}

// untilLost returns a context that also ends when the host is lost. A lost host's connections may never say so.
func (p peer) untilLost(ctx context.Context) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	unwatch := context.AfterFunc(p.ctx, cancel)
	return ctx, func() {
		unwatch()
		cancel()
	}
}

// Refresh reads the hosts from the database again.
func (m *Member) Refresh(ctx context.Context) error {
	hosts, err := m.readHosts(ctx)
	if err != nil {
		return fmt.Errorf("read the fleet's hosts: %w", err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	before := m.hosts
	m.hosts = make(map[string]*peer, len(hosts))
	for _, host := range hosts {
		p := &peer{Host: host}
		if old := before[host.Name]; old != nil && old.ctx.Err() == nil {
			p.ctx, p.cancel = old.ctx, old.cancel
		} else {
			p.ctx, p.cancel = context.WithCancel(m.ctx)
		}
		if host.Lost {
			p.cancel()
		}
		m.hosts[host.Name] = p
	}
	return nil
}

// knownHosts returns all hosts as they were last read, in no order.
func (m *Member) knownHosts() (hosts []core.Host) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, p := range m.hosts {
		hosts = append(hosts, p.Host)
	}
	return hosts
}

func (m *Member) knownHost(name string) (p peer, found bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.hosts[name] == nil {
		return peer{}, false
	}
	return *m.hosts[name], true
}

// reachableHost returns a host unless it is unknown or lost. Before it gives up it reads the hosts again, since the
// host may just have joined. A host whose lease has only lapsed counts as reachable: it may be about to renew.
func (m *Member) reachableHost(ctx context.Context, name string) (peer, error) {
	p, found := m.knownHost(name)
	if !found || p.Lost {
		if err := m.Refresh(ctx); err != nil {
			return p, err
		}
		p, found = m.knownHost(name)
	}
	if !found || p.Lost {
		return p, errUnreachable(name)
	}
	return p, nil
}

// Gone reports whether a host is lost, or is not of this fleet.
func (m *Member) Gone(ctx context.Context, name string) bool {
	p, err := m.reachableHost(ctx, name)
	return err != nil && (p.Lost || p.Name == "")
}

// Draining reports whether everything is to be moved off this host.
func (m *Member) Draining() bool {
	p, _ := m.knownHost(m.Name)
	return p.Draining
}

// Elsewhere reports whether the host that a record names is another host than this one.
func (m *Member) Elsewhere(name string) bool { return name != "" && name != m.Name }

// OtherHosts returns the names of the other hosts that were up when they were last read.
func (m *Member) OtherHosts() (names []string) {
	for _, host := range m.knownHosts() {
		if host.Up() && m.Elsewhere(host.Name) {
			names = append(names, host.Name)
		}
	}
	return names
}

// ShownHost returns the host that clients are told a sandbox is on: the one in its record, which may be none.
func (m *Member) ShownHost(recorded string) string { return recorded }

// CheckWantedHost accepts every name. Placement has refused an unknown host before the request arrives here.
func (m *Member) CheckWantedHost(string) error { return nil }

// ListHosts reads the hosts again, and returns them by name.
func (m *Member) ListHosts(ctx context.Context) ([]core.Host, error) {
	if err := m.Refresh(ctx); err != nil {
		return nil, err
	}
	hosts := m.knownHosts()
	slices.SortFunc(hosts, func(a, b core.Host) int { return cmp.Compare(a.Name, b.Name) })
	return hosts, nil
}

// SetDraining begins or ends the draining of a host. Each host's Rebalancer does the moving.
func (m *Member) SetDraining(ctx context.Context, name string, draining bool) error {
	host, err := m.currentHost(ctx, name)
	if err != nil {
		return err
	}
	canTakeOver := func(other core.Host) bool { return other.Name != name && other.Up() && !other.Draining }
	if draining && (!host.Up() || !slices.ContainsFunc(m.knownHosts(), canTakeOver)) {
		return core.Errorf(core.CodeConflict, "host %s can be drained only while it is up, "+
			"and another is there to take over; see: cubby host list", name)
	}
	if err := m.Store.Hosts.SetDraining(ctx, name, draining); err != nil {
		return err
	}
	refreshErr := m.Refresh(ctx)
	notifyErr := m.Notify(ctx, nil, hostsNotice, name)
	return errors.Join(refreshErr, notifyErr)
}

// ForgetHost removes a lost host, with all that it had not uploaded.
func (m *Member) ForgetHost(ctx context.Context, name string) error {
	if _, err := m.currentHost(ctx, name); err != nil {
		return err
	}
	err := m.Store.Hosts.Forget(ctx, name)
	if errors.Is(err, store.ErrConflict) {
		return core.Errorf(core.CodeConflict,
			"host %s is not lost; drain it, stop it, and wait for its lease to end", name)
	}
	return err
}

// currentHost returns a host that an admin has named, as the database has it now.
func (m *Member) currentHost(ctx context.Context, name string) (core.Host, error) {
	if err := m.Refresh(ctx); err != nil {
		return core.Host{}, err
	}
	p, found := m.knownHost(name)
	if !found {
		return core.Host{}, errNoHost(core.CodeNotFound, name)
	}
	return p.Host, nil
}

func errNoHost(code core.Code, name string) error {
	return core.Errorf(code, "there is no host %.80q; see them with: cubby host list", name)
}

func errUnreachable(name string) error {
	return core.Errorf(core.CodeNotReady, "host %.80s has this, and does not answer; "+
		"try again, since the others take over once its lease has ended", name)
}
