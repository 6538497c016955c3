// Package egress keeps each running guest's gateway in step with the records
// that bind it: its policy, its profile's and its tenant's, its proxy, its secrets and its sealed cookies.
// It also saves the gateways' logs.
//
// A change goes to the store and then to the gateways, under one lock that a starting guest takes
// too. It never waits for a sandbox's keeper, which a hostile guest could keep busy.
package egress

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"

	"cubby/internal/core"
	"cubby/internal/network/gateway"
	"cubby/internal/storage/store"
	"cubby/internal/sys/seal"
)

// Fleet passes a change of policy on to the other hosts.
type Fleet interface {
	// Elsewhere reports whether a host that a record names is another than this one.
	Elsewhere(host string) bool
	// Notify has some hosts, or with nil all others, act on a change that has been stored.
	Notify(ctx context.Context, hosts []string, kind, subject string) error
}

// Warden is safe for concurrent use.
type Warden struct {
	Store  *store.Store
	Key    seal.Key
	Logger *slog.Logger
	// SecretsOnEmulation is set if the operator has asked for QEMU by name.
	SecretsOnEmulation bool
	Fleet              Fleet

	wards sync.Map // of *ward, by tenant
	jars  sync.Map // of *jar.Jar, by id
}

// ward has one tenant's guests.
type ward struct {
	// changing is held to change a record, and shared to read them for a new guest.
	changing sync.RWMutex

	mu      sync.Mutex
	watches map[*Watch]bool
}

func (w *Warden) wardOf(tenant string) *ward {
	found, _ := w.wards.LoadOrStore(tenant, &ward{watches: map[*Watch]bool{}})
	return found.(*ward)
}

func (w *ward) matching(match func(*Watch) bool) []*Watch {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Keys(w.watches)), func(watch *Watch) bool { return !match(watch) })
}

// change stores something, and returns when it is in force for the guests that it bears on.
func (w *Warden) change(ctx context.Context, tenant string, bearsOn func(*Watch) bool, write func() error) (err error) {
	ward := w.wardOf(tenant)
	ward.changing.Lock()
	defer ward.changing.Unlock()
	if err := write(); err != nil {
		return err
	}
	for _, watch := range ward.matching(bearsOn) {
		err = errors.Join(err, watch.refresh(context.WithoutCancel(ctx)))
	}
	return err
}

// ChangedNotice tells a host that the rules of a tenant have changed, or after a space, of one of its profiles.
const ChangedNotice = "egress"

// Refresh acts on that.
func (w *Warden) Refresh(ctx context.Context, subject string) error {
	tenant, profile, _ := strings.Cut(subject, " ")
	err := w.change(ctx, tenant, func(watch *Watch) bool { return profile == "" || watch.profile == profile }, func() error { return nil })
	// Any other failure has left its guest with nothing, and would come again.
	if core.CodeOf(err) == core.CodeNotReady {
		return err
	}
	return nil
}

// spread has a change that has been made here come into force for a tenant's guests on other hosts, or for those of one profile.
func (w *Warden) spread(ctx context.Context, tenant, profile string, err error) error {
	if err != nil {
		return err
	}
	hosts, err := w.Store.ActiveHosts(context.WithoutCancel(ctx), tenant, profile)
	if len(hosts) == 0 {
		return err
	}
	return w.Fleet.Notify(ctx, hosts, ChangedNotice, tenant+" "+profile)
}

// SetTenantNetwork replaces the policy that binds all of a tenant's sandboxes and builds. It adds the tenant if that is new.
func (w *Warden) SetTenantNetwork(ctx context.Context, tenant string, next core.Network) error {
	if _, err := gateway.ParsePolicy(next); err != nil {
		return err
	}
	edit := validated(func(stored core.Network) core.Network { return stored.Replaced(next) })
	err := w.change(ctx, tenant, func(*Watch) bool { return true }, func() error { return w.Store.EditTenantNetwork(ctx, tenant, edit) })
	if err != nil {
		return err
	}
	return w.Fleet.Notify(ctx, nil, ChangedNotice, tenant) // all, for their builds
}

// TenantMayReach refuses a host and port that a tenant's policy keeps it from.
func (w *Warden) TenantMayReach(ctx context.Context, tenant, address string) error {
	policy, err := w.policyOf(ctx, core.Sandbox{Tenant: tenant})
	if err != nil {
		return err
	}
	if !allows(policy, "https://"+address) {
		return core.Errorf(core.CodeForbidden, "the tenant's policy does not allow %s; an admin can allow it", address)
	}
	return nil
}

// EditNetwork changes a sandbox's policy, and returns the outcome. If it has ended, that is store.ErrNotFound.
func (w *Warden) EditNetwork(ctx context.Context, record core.Sandbox, edit func(core.Network) core.Network, event core.Event) (core.Network, error) {
	var network core.Network
	err := w.changeSandbox(ctx, record, func() (err error) {
		network, err = w.Store.EditNetwork(ctx, record.ID, validated(edit), event)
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
func (w *Warden) SetProxy(ctx context.Context, record core.Sandbox, proxy core.Proxy, event core.Event) error {
	return w.changeSandbox(ctx, record, func() error { return w.Store.SetProxy(ctx, record.ID, proxy, event) })
}

// changeSandbox looks afterwards where the sandbox is, since it may just have moved.
func (w *Warden) changeSandbox(ctx context.Context, record core.Sandbox, write func() error) error {
	err := w.change(ctx, record.Tenant, of(record.ID), write)
	if err == nil {
		if record, err = w.Store.Sandbox(context.WithoutCancel(ctx), record.Tenant, record.ID); w.Fleet.Elsewhere(record.Host) {
			return w.Fleet.Notify(ctx, []string{record.Host}, ChangedNotice, record.Tenant)
		}
	}
	return err
}

func of(id string) func(*Watch) bool { return func(watch *Watch) bool { return watch.sandboxID == id } }

// Log returns a sandbox's verdicts, oldest first, whether it runs, sleeps or has ended.
func (w *Warden) Log(ctx context.Context, tenant, id string) ([]core.Egress, error) {
	if running := w.wardOf(tenant).matching(of(id)); len(running) > 0 {
		return running[0].Log().Entries(), nil
	}
	return w.Store.Egress(ctx, id)
}
