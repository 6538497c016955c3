package egress

import (
	"context"
	"errors"
	"sync"
	"time"

	"cubby/internal/core"
	"cubby/internal/network/gateway"
)

// saveInterval is the most of a log that a server's crash loses.
const saveInterval = 2 * time.Second

// Watch is the gateway.Rules of one guest, which follow the records until Close.
type Watch struct {
	*gateway.Control
	// Close saves the log. It must come after the gateway's, and can be repeated.
	Close func()

	sandboxID string
	profile   string
	secrets   []string
	policy    func(context.Context) (gateway.Policy, error)
}

// refresh leaves the guest with nothing if its records cannot be read.
func (w *Watch) refresh(ctx context.Context) error {
	policy, err := w.policy(ctx)
	if err != nil {
		policy = gateway.Policy{}
	}
	w.Set(policy)
	return err
}

// WatchSandbox must come before the sandbox's machine starts or is adopted, and after its record is stored.
// Control is nil, unless the machine is from the pool and has one.
func (w *Warden) WatchSandbox(ctx context.Context, record core.Sandbox, control *gateway.Control) (*Watch, error) {
	if control == nil {
		saved, err := w.Store.Egress(ctx, record.ID)
		if err != nil {
			return nil, err
		}
		control = gateway.NewControl(gateway.NewLog(saved))
	}
	watch := &Watch{Control: control, sandboxID: record.ID, profile: record.Profile, secrets: record.Secrets, policy: func(ctx context.Context) (gateway.Policy, error) {
		current, err := w.Store.Sandbox(ctx, record.Tenant, record.ID)
		if err != nil {
			return gateway.Policy{}, err
		}
		return w.policyOf(ctx, current)
	}}
	leave, err := w.enter(ctx, record.Tenant, watch)
	if err != nil {
		return nil, err
	}
	stopSaving := w.keepSaved(context.WithoutCancel(ctx), watch)
	watch.Close = sync.OnceFunc(func() { stopSaving(); leave() })
	return watch, nil
}

// WatchBuild is for the set-up of a tenant's template, whose log is not kept.
func (w *Warden) WatchBuild(ctx context.Context, tenant string, network core.Network) (watch *Watch, err error) {
	watch = &Watch{Control: gateway.NewControl(gateway.NewLog(nil)), policy: func(ctx context.Context) (gateway.Policy, error) {
		return w.policyOf(ctx, core.Sandbox{Tenant: tenant, Network: network})
	}}
	watch.Close, err = w.enter(ctx, tenant, watch)
	return watch, err
}

func (w *Warden) enter(ctx context.Context, tenant string, watch *Watch) (leave func(), err error) {
	ward := w.wardOf(tenant)
	ward.changing.RLock()
	defer ward.changing.RUnlock()
	if err := watch.refresh(ctx); err != nil {
		return nil, err
	}
	ward.mu.Lock()
	defer ward.mu.Unlock()
	ward.watches[watch] = true
	return func() {
		ward.mu.Lock()
		defer ward.mu.Unlock()
		delete(ward.watches, watch)
	}, nil
}

// keepSaved saves a log now and then, and a last time at stop.
func (w *Warden) keepSaved(ctx context.Context, watch *Watch) (stop func()) {
	stopping := make(chan struct{})
	var saver sync.WaitGroup
	saver.Go(func() {
		for failing, last := false, false; !last; {
			select {
			case <-stopping:
				last = true
			case <-time.After(saveInterval):
			}
			err := watch.Log().Save(func(changed []core.Egress, dropped []int64) error {
				return w.Store.SaveEgress(ctx, watch.sandboxID, changed, dropped)
			})
			if err != nil && (!failing || last) {
				w.Logger.Error("could not save a sandbox's egress log", "sandbox", watch.sandboxID, "error", err)
			}
			failing = err != nil
		}
	})
	return func() { close(stopping); saver.Wait() }
}

func (w *Warden) policyOf(ctx context.Context, record core.Sandbox) (gateway.Policy, error) {
	tenant, tenantErr := w.Store.Tenant(ctx, record.Tenant)
	outer, outerErr := gateway.ParsePolicy(tenant.Network)
	own, ownErr := gateway.ParsePolicy(record.Network)
	proxy, proxyErr := w.openProxy(record.Proxy)
	secrets, secretsErr := w.secretsOf(ctx, record)
	own = own.Through(proxy).With(secrets...)
	if err := errors.Join(tenantErr, outerErr, ownErr, proxyErr, secretsErr); err != nil || record.ProfileID == "" {
		return own.Within("tenant", outer), err
	}
	return w.withinProfile(ctx, record, own, outer)
}
