// Package egress keeps each running guest's gateway in step with the records that apply to it: its own policy,
// its profile's and its tenant's, its proxy, its secrets, its sealed cookies and its write rules. It also saves the
// gateways' logs.
//
// A change goes to the store and then to the gateways, under a lock that a starting guest takes too.
// A change never waits for a sandbox's supervisor, which a hostile guest could keep busy.
package egress

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"cubby/internal/core"
	"cubby/internal/network/gateway"
	"cubby/internal/network/writes"
	"cubby/internal/storage/store"
	"cubby/internal/sys/seal"
)

// Fleet passes a change of policy on to the other hosts.
type Fleet interface {
	// Elsewhere reports whether the host that a record names is not this host.
	Elsewhere(host string) bool
	// Notify has the given hosts, or with nil all other hosts, apply a change that has been stored.
	Notify(ctx context.Context, hosts []string, kind, subject string) error
}

// Manager stores changes to policies, proxies, secrets and cookie jars, and applies them to running gateways.
// It is safe for concurrent use.
type Manager struct {
	Store  *store.Store
	Key    seal.Key
	Logger *slog.Logger
	Writes *writes.Service
	// SecretsOnEmulation is set if the operator has asked for QEMU by name.
	SecretsOnEmulation bool
	Fleet              Fleet

	tenants sync.Map // of *tenantGateways, by tenant
	jars    sync.Map // of *jar.Jar, by id
}

// tenantGateways has the subscriptions of one tenant's running guests.
type tenantGateways struct {
	// changeLock is held exclusively to change a record, and shared to read the records for a new guest.
	// It is taken before mu.
	changeLock sync.RWMutex

	mu            sync.Mutex
	subscriptions map[*Watch]bool
}

func (m *Manager) gatewaysOf(tenant string) *tenantGateways {
	found, _ := m.tenants.LoadOrStore(tenant, &tenantGateways{subscriptions: map[*Watch]bool{}})
	return found.(*tenantGateways)
}

func (t *tenantGateways) matching(matches selector) []*Watch {
	t.mu.Lock()
	defer t.mu.Unlock()
	var found []*Watch
	for subscription := range t.subscriptions {
		if matches(subscription) {
			found = append(found, subscription)
		}
	}
	return found
}

// A selector picks the guests that a change affects.
type selector func(*Watch) bool

func everyGuest(*Watch) bool { return true }

func ofSandbox(id string) selector {
	return func(s *Watch) bool { return s.sandboxID == id }
}

func ofProfile(name string) selector {
	return func(s *Watch) bool { return s.profile == name }
}

func usingSecret(name string) selector {
	return func(s *Watch) bool { return slices.Contains(s.secrets, name) }
}

// change calls write, and returns when the stored change is in force for the affected guests on this host.
func (m *Manager) change(ctx context.Context, tenant string, affected selector, write func() error) error {
	gateways := m.gatewaysOf(tenant)
	gateways.changeLock.Lock()
	defer gateways.changeLock.Unlock()
	if err := write(); err != nil {
		return err
	}
	var failures []error
	for _, subscription := range gateways.matching(affected) {
		failures = append(failures, subscription.refresh(context.WithoutCancel(ctx)))
	}
	return errors.Join(failures...)
}

// ChangedNotice is the kind of notice that tells a host of changed rules.
// Its subject is a tenant, or a tenant, a space and one of the tenant's profiles.
const ChangedNotice = "egress"

// Refresh handles a ChangedNotice: it reads the affected guests' policies again.
func (m *Manager) Refresh(ctx context.Context, subject string) error {
	tenant, profile, _ := strings.Cut(subject, " ")
	affected := selector(everyGuest)
	if profile != "" {
		affected = ofProfile(profile)
	}
	err := m.change(ctx, tenant, affected, func() error { return nil })
	// Only an outage is worth a retry. Any other failure would recur, and has already cut off its guest.
	if core.CodeOf(err) == core.CodeNotReady {
		return err
	}
	return nil
}

// notifyPeers has the other hosts that run a tenant's guests apply a stored change.
// A profile that is not empty limits this to the profile's guests.
func (m *Manager) notifyPeers(ctx context.Context, tenant, profile string) error {
	hosts, err := m.Store.Owners.ActiveHosts(context.WithoutCancel(ctx), tenant, profile)
	if err != nil || len(hosts) == 0 {
		return err
	}
	return m.Fleet.Notify(ctx, hosts, ChangedNotice, tenant+" "+profile)
}

// SetTenantNetwork replaces the policy over all of a tenant's sandboxes and builds. It adds a tenant that is new.
func (m *Manager) SetTenantNetwork(ctx context.Context, tenant string, next core.Network) error {
	if _, err := gateway.ParsePolicy(next); err != nil {
		return err
	}
	edit := validated(func(stored core.Network) core.Network { return stored.Replaced(next) })
	err := m.change(ctx, tenant, everyGuest, func() error { return m.Store.Tenants.EditNetwork(ctx, tenant, edit) })
	if err != nil {
		return err
	}
	return m.Fleet.Notify(ctx, nil, ChangedNotice, tenant) // every host, since any may be running a build
}

// TenantMayReach refuses a host and port that a tenant's policy does not allow.
func (m *Manager) TenantMayReach(ctx context.Context, tenant, address string) error {
	policy, err := m.policyOf(ctx, core.Sandbox{Tenant: tenant})
	if err != nil {
		return err
	}
	if !allows(policy, "https://"+address) {
		return core.Errorf(core.CodeForbidden, "the tenant's policy does not allow %s; an admin can allow it", address)
	}
	return nil
}

// EditNetwork changes a sandbox's policy, and returns the new policy.
// It returns store.ErrNotFound if the sandbox has ended.
func (m *Manager) EditNetwork(
	ctx context.Context, record core.Sandbox, edit func(core.Network) core.Network, event core.Event,
) (core.Network, error) {
	var network core.Network
	err := m.changeSandbox(ctx, record, func() (err error) {
		network, err = m.Store.Sandboxes.EditNetwork(ctx, record.ID, validated(edit), event)
		return err
	})
	return network, err
}

// validated refuses an edit whose outcome no gateway could use, such as a list that has grown too long.
func validated(edit func(core.Network) core.Network) store.NetworkEdit {
	return func(stored core.Network) (core.Network, error) {
		network := edit(stored)
		_, err := gateway.ParsePolicy(network)
		return network, err
	}
}

// SetProxy replaces a sandbox's proxy.
func (m *Manager) SetProxy(ctx context.Context, record core.Sandbox, proxy core.Proxy, event core.Event) error {
	return m.changeSandbox(ctx, record, func() error { return m.Store.Sandboxes.SetProxy(ctx, record.ID, proxy, event) })
}

// changeSandbox is change for one sandbox, on whichever host it runs.
func (m *Manager) changeSandbox(ctx context.Context, record core.Sandbox, write func() error) error {
	if err := m.change(ctx, record.Tenant, ofSandbox(record.ID), write); err != nil {
		return err
	}
	// The record is read again, since the sandbox may just have moved.
	current, err := m.Store.Sandboxes.Get(context.WithoutCancel(ctx), record.Tenant, record.ID)
	if err != nil {
		return err
	}
	if !m.Fleet.Elsewhere(current.Host) {
		return nil
	}
	return m.Fleet.Notify(ctx, []string{current.Host}, ChangedNotice, current.Tenant)
}

// Log returns a sandbox's verdicts, oldest first, whether it runs, sleeps or has ended.
func (m *Manager) Log(ctx context.Context, tenant, id string) ([]core.Egress, error) {
	if running := m.gatewaysOf(tenant).matching(ofSandbox(id)); len(running) > 0 {
		return running[0].Log().Entries(), nil
	}
	return m.Store.Egress.List(ctx, id)
}
