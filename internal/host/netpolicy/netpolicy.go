// Package netpolicy reads and changes what one sandbox may reach and write, and decides which credentials it may be
// given. None of its changes wakes the sandbox or waits for its supervisor. Package egress puts them in force.
package netpolicy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"cubby/internal/core"
	"cubby/internal/host/records"
	"cubby/internal/network/egress"
	"cubby/internal/network/gateway"
	"cubby/internal/storage/store"
	"cubby/internal/sys/seal"
)

// Config is what a Service works with.
type Config struct {
	Store   *store.Store
	Records *records.Service
	Egress  *egress.Manager
	Key     seal.Key
}

// Service manages sandboxes' network policies and proxies. It is safe for concurrent use.
type Service struct{ config Config }

// New returns a service.
func New(config Config) *Service { return &Service{config} }

// SetNetwork replaces a sandbox's policy at once, and returns the policy in force. A refused policy changes nothing.
func (s *Service) SetNetwork(ctx context.Context, tenant, id string, next core.Network) (core.Network, error) {
	if _, err := gateway.ParsePolicy(next); err != nil {
		return core.Network{}, err
	}
	return s.edit(ctx, tenant, id, "its policy was replaced", func(stored core.Network) core.Network {
		return stored.Replaced(next)
	})
}

// SetProxy replaces a sandbox's proxy at once.
func (s *Service) SetProxy(ctx context.Context, tenant, id string, request egress.ProxyRequest) error {
	proxy, err := s.config.Egress.SealProxy(ctx, tenant, request)
	if err != nil {
		return err
	}
	reason := "its proxy is now " + cmp.Or(proxy.Server, "none")
	return s.change(ctx, tenant, id, core.EventNetworkChanged, reason, func(record core.Sandbox, event core.Event) error {
		record.Proxy = proxy
		if err := s.CheckCredentials(record); err != nil {
			return err
		}
		if err := s.config.Egress.CheckOwnProxy(ctx, record); err != nil {
			return err
		}
		return s.config.Egress.SetProxy(ctx, record, proxy, event)
	})
}

// InheritAllowList gives a sandbox with no stated reach the allow list of the snapshot that it is being reset to.
// The snapshot may hold a login, which must not get to the public internet through a reset.
func (s *Service) InheritAllowList(ctx context.Context, record core.Sandbox, target core.Snapshot) error {
	if record.ProfileID != "" || target.Network.Allow == nil || target.Network.ReportOnly {
		return nil
	}
	stored, err := s.config.Records.Stored(ctx, record.Tenant, record.ID)
	if err != nil || stored.Network.StatesReach() {
		return err
	}
	reason := "it took the allow list of snapshot " + target.ID
	_, err = s.edit(ctx, record.Tenant, record.ID, reason, func(network core.Network) core.Network {
		if network.StatesReach() {
			return network // the owner has stated it since the read above
		}
		network = network.FencedTo(target.Network.Allow)
		network.Learnt = target.Network.Learnt
		network.Deny = slices.Concat(network.Deny, target.Network.Deny)
		return network
	})
	return err
}

func (s *Service) edit(
	ctx context.Context, tenant, id, reason string, edit func(core.Network) core.Network,
) (network core.Network, err error) {
	write := func(record core.Sandbox, event core.Event) (err error) {
		network, err = s.config.Egress.EditNetwork(ctx, record, edit, event)
		return err
	}
	err = s.change(ctx, tenant, id, core.EventNetworkChanged, reason, write)
	return network, err
}

// change has write store a change together with its event, and then publishes the event.
func (s *Service) change(
	ctx context.Context, tenant, id string, what core.EventType, reason string,
	write func(core.Sandbox, core.Event) error,
) error {
	record, err := s.config.Records.Get(ctx, tenant, id)
	if err != nil {
		return err
	}
	event := core.Event{Time: core.Now(), Type: what, Reason: reason}
	err = write(record, event)
	if errors.Is(err, store.ErrNotFound) {
		return core.Errorf(core.CodeSandboxEnded, "sandbox %s has ended, and has no network", id)
	}
	if err != nil {
		return err
	}
	s.config.Records.Publish(tenant, id, event)
	return nil
}

// Log returns the gateway's latest verdicts on a sandbox. They can be read for a day after the sandbox has ended.
func (s *Service) Log(ctx context.Context, tenant, id string) ([]core.Egress, error) {
	if _, err := s.config.Records.Stored(ctx, tenant, id); err != nil {
		return nil, err
	}
	return s.config.Egress.Log(ctx, tenant, id)
}

// Suggest returns the sandbox's policy, enforced, with an allow list of just the hosts that it has connected to.
func (s *Service) Suggest(ctx context.Context, tenant, id string) (core.Network, error) {
	record, err := s.config.Records.Stored(ctx, tenant, id)
	if err != nil {
		return core.Network{}, err
	}
	log, err := s.config.Egress.Log(ctx, tenant, id)
	if err != nil {
		return core.Network{}, err
	}
	return record.Network.Amended(core.Network{Allow: gateway.Suggest(log)}), nil
}

// Policies returns the policies that bind a sandbox and that its owner can change: its own, and its profile's.
func (s *Service) Policies(ctx context.Context, tenant, id string) (egress.Policies, error) {
	record, err := s.config.Records.Stored(ctx, tenant, id)
	if err != nil {
		return egress.Policies{}, err
	}
	policies := egress.Policies{SandboxID: record.ID, Sandbox: record.Network}
	profile, err := s.config.Store.Profiles.ByID(ctx, record.ProfileID)
	if errors.Is(err, store.ErrNotFound) {
		return policies, nil
	}
	if err != nil {
		return policies, fmt.Errorf("read the sandbox's profile: %w", err)
	}
	policies.ProfileName = profile.Name
	policies.Profile = profile.Policy()
	return policies, nil
}
