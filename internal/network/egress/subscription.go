package egress

import (
	"context"
	"sync"
	"time"

	"cubby/internal/core"
	"cubby/internal/network/gateway"
	"cubby/internal/sys/syncx"
)

// saveInterval is how often a log is saved, and so the most of it that a server's crash loses.
const saveInterval = 2 * time.Second

// Watch is the gateway.Rules of one guest. It follows changes to the records until Close.
type Watch struct {
	*gateway.Control
	// Close saves the log and ends the updates. Call it after closing the gateway. It can be repeated.
	Close func()

	sandboxID string
	profile   string
	secrets   []string
	// loadPolicy builds the guest's policy from the current records.
	loadPolicy func(context.Context) (gateway.Policy, error)
}

// refresh puts the current policy in force. If the records cannot be read, it denies the guest everything.
func (s *Watch) refresh(ctx context.Context) error {
	policy, err := s.loadPolicy(ctx)
	if err != nil {
		s.Set(gateway.Policy{})
		return err
	}
	s.Set(policy)
	return nil
}

// WatchSandbox returns a sandbox's rules. Call it after the sandbox's record is stored, and before its machine starts
// or is adopted. The control is nil, unless the machine is from the pool and already has one.
func (m *Manager) WatchSandbox(
	ctx context.Context, record core.Sandbox, control *gateway.Control,
) (*Watch, error) {
	if control == nil {
		saved, err := m.Store.Egress.List(ctx, record.ID)
		if err != nil {
			return nil, err
		}
		control = gateway.NewControl(gateway.NewLog(saved))
	}
	subscription := &Watch{Control: control, sandboxID: record.ID, profile: record.Profile, secrets: record.Secrets}
	gate := m.Writes.Open(record)
	subscription.loadPolicy = func(ctx context.Context) (gateway.Policy, error) {
		current, err := m.Store.Sandboxes.Get(ctx, record.Tenant, record.ID)
		if err != nil {
			return gateway.Policy{}, err
		}
		policy, err := m.policyOf(ctx, current)
		if err != nil {
			return gateway.Policy{}, err
		}
		return m.withWrites(ctx, policy, gate, current)
	}
	unregister, err := m.register(ctx, record.Tenant, subscription)
	if err != nil {
		gate.Close()
		return nil, err
	}
	stopSaving := m.startSavingLog(context.WithoutCancel(ctx), subscription)
	subscription.Close = sync.OnceFunc(func() {
		stopSaving()
		unregister()
		gate.Close()
	})
	return subscription, nil
}

// WatchBuild returns the rules of a guest that sets up a tenant's template. Its log is not saved.
func (m *Manager) WatchBuild(ctx context.Context, tenant string, network core.Network) (*Watch, error) {
	subscription := &Watch{Control: gateway.NewControl(gateway.NewLog(nil))}
	subscription.loadPolicy = func(ctx context.Context) (gateway.Policy, error) {
		return m.policyOf(ctx, core.Sandbox{Tenant: tenant, Network: network})
	}
	unregister, err := m.register(ctx, tenant, subscription)
	if err != nil {
		return nil, err
	}
	subscription.Close = unregister
	return subscription, nil
}

// register loads a guest's policy and lists the guest for updates, under one lock so that it misses no change.
func (m *Manager) register(ctx context.Context, tenant string, subscription *Watch) (unregister func(), err error) {
	gateways := m.gatewaysOf(tenant)
	gateways.changeLock.RLock()
	defer gateways.changeLock.RUnlock()
	if err := subscription.refresh(ctx); err != nil {
		return nil, err
	}
	gateways.mu.Lock()
	defer gateways.mu.Unlock()
	gateways.subscriptions[subscription] = true
	return func() {
		gateways.mu.Lock()
		defer gateways.mu.Unlock()
		delete(gateways.subscriptions, subscription)
	}, nil
}

// startSavingLog saves a guest's log every saveInterval, and a last time in stop.
func (m *Manager) startSavingLog(ctx context.Context, subscription *Watch) (stop func()) {
	save := func(reportFailure bool) (saved bool) {
		err := subscription.Log().Save(func(changed []core.Egress, dropped []int64) error {
			return m.Store.Egress.Save(ctx, subscription.sandboxID, changed, dropped)
		})
		if err != nil && reportFailure {
			m.Logger.Error("could not save a sandbox's egress log", "sandbox", subscription.sandboxID, "error", err)
		}
		return err == nil
	}
	running, cancel := context.WithCancel(ctx)
	var saver sync.WaitGroup
	saver.Go(func() {
		lastSaveWorked := true
		for syncx.Sleep(running, saveInterval) == nil {
			lastSaveWorked = save(lastSaveWorked) // a run of failures is reported once
		}
		save(true)
	})
	return func() {
		cancel()
		saver.Wait()
	}
}

// policyOf builds a sandbox's whole policy from the current records.
func (m *Manager) policyOf(ctx context.Context, record core.Sandbox) (gateway.Policy, error) {
	tenant, err := m.Store.Tenants.Get(ctx, record.Tenant)
	if err != nil {
		return gateway.Policy{}, err
	}
	tenantPolicy, err := gateway.ParsePolicy(tenant.Network)
	if err != nil {
		return gateway.Policy{}, err
	}
	own, err := gateway.ParsePolicy(record.Network)
	if err != nil {
		return gateway.Policy{}, err
	}
	proxy, err := m.openProxy(record.Proxy)
	if err != nil {
		return gateway.Policy{}, err
	}
	secrets, err := m.secretsOf(ctx, record)
	if err != nil {
		return gateway.Policy{}, err
	}
	own = own.Through(proxy).With(secrets...)
	if record.ProfileID == "" {
		return own.Within("tenant", tenantPolicy), nil
	}
	return m.withinProfile(ctx, record, own, tenantPolicy)
}
