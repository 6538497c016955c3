package egress

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"slices"
	"strconv"

	"cubby/internal/core"
	"cubby/internal/network/gateway"
	"cubby/internal/network/gateway/jar"
	"cubby/internal/storage/store"
)

const profileLayer = "profile"

// withinProfile combines a sandbox's own policy with its profile's and its tenant's, and adds the profile's proxy
// and login. The forks of a deleted or revoked profile get a policy that denies everything.
func (m *Manager) withinProfile(
	ctx context.Context, record core.Sandbox, own, tenant gateway.Policy,
) (gateway.Policy, error) {
	if !m.trusts(record.Isolation) {
		return gateway.Policy{}, nil // a guest that a former server started is adopted, with no network
	}
	profile, err := m.Store.Profiles.ByID(ctx, record.ProfileID)
	if errors.Is(err, store.ErrNotFound) {
		return gateway.Policy{}, nil
	}
	if err != nil {
		return gateway.Policy{}, err
	}
	if profile.Revoked && !record.ForLogin {
		return gateway.Policy{}, nil
	}
	lists, err := gateway.ParsePolicy(profileLayerOf(profile, record))
	if err != nil {
		return gateway.Policy{}, err
	}
	policy := own.Within(profileLayer, lists.Within("tenant", tenant))
	if record.Proxy.Server == "" && profile.Proxy.Server != "" {
		proxy, err := m.openProxy(profile.Proxy)
		if err != nil {
			return gateway.Policy{}, err
		}
		policy = policy.Through(proxy).ProxyOf(profileLayer)
	}
	return m.withLogin(ctx, policy, profile, record)
}

// withLogin adds the parts of a profile's login that stay in the gateway: the HTTP Basic login and the sealed cookies.
func (m *Manager) withLogin(
	ctx context.Context, policy gateway.Policy, profile core.Profile, record core.Sandbox,
) (gateway.Policy, error) {
	jarID := record.JarID
	loggedOut := false
	if !record.ForLogin {
		login, err := m.Store.Logins.Current(ctx, profile.ID)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return gateway.Policy{}, err
		}
		jarID = login.JarID
		loggedOut = login.LoggedOut
	}
	if jarID == "" {
		return policy, nil
	}
	basic, err := m.BasicLogin(ctx, jarID)
	if err != nil {
		return gateway.Policy{}, err
	}
	// Each request with a password that the site has refused would count towards locking the account.
	if !loggedOut {
		policy = policy.WithBasicLogin(basic)
	}
	// A jar's cookies are in the memory of one host.
	// A guest that started on another host before its profile was sealed gets no cookies.
	if profile.Host != m.Store.HostName() {
		return policy, nil
	}
	cookies, err := m.Jar(ctx, jarID)
	if err != nil {
		return gateway.Policy{}, err
	}
	cookies.SetOrder(jar.Order(profile.Order))
	return policy.WithJar(cookies), nil
}

// profileLayerOf returns the lists that a profile adds to the policy of one of its sandboxes.
// A fenced profile learns its hosts from the sandbox that logs in. So if the server has given such a sandbox
// an allow list or opened it, only the profile's deny list and rate limit apply.
func profileLayerOf(profile core.Profile, record core.Sandbox) core.Network {
	if record.ForLogin && record.Network.StatesReach() {
		return profile.Network
	}
	return profile.Policy()
}

// ChangeProfile calls write to store a change to a profile, and returns when it is in force for the profile's guests.
func (m *Manager) ChangeProfile(ctx context.Context, tenant, name string, write func() error) error {
	if err := m.change(ctx, tenant, ofProfile(name), write); err != nil {
		return err
	}
	return m.notifyPeers(ctx, tenant, name)
}

// Allows reports whether all the policies that apply to a sandbox let it request a URL.
func (m *Manager) Allows(ctx context.Context, tenant, id, address string) (bool, error) {
	record, err := m.Store.Sandboxes.Get(ctx, tenant, id)
	if err != nil {
		return false, err
	}
	policy, err := m.policyOf(ctx, record)
	if err != nil {
		return false, err
	}
	return allows(policy, address), nil
}

// NetworkAllows reports whether one policy allows a request for a URL. An invalid policy allows nothing.
func NetworkAllows(network core.Network, address string) bool {
	policy, err := gateway.ParsePolicy(network)
	return err == nil && allows(policy, address)
}

// AllowedEntries returns the entries that a policy allows. An entry is a host, with or without a port.
func AllowedEntries(network core.Network, entries []string) []string {
	policy, err := gateway.ParsePolicy(network)
	isRefused := func(entry string) bool { return err != nil || !policy.AllowsEntry(entry) }
	return slices.DeleteFunc(slices.Clone(entries), isRefused)
}

var defaultPorts = map[string]string{"http": "80", "https": "443"}

func allows(policy gateway.Policy, address string) bool {
	u, err := url.Parse(address)
	if err != nil {
		return false
	}
	port, err := strconv.ParseUint(cmp.Or(u.Port(), defaultPorts[u.Scheme]), 10, 16)
	return err == nil && policy.Allows(u.Hostname(), uint16(port))
}
