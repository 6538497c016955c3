package egress

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"

	"cubby/internal/core"
	"cubby/internal/network/gateway"
	"cubby/internal/network/gateway/jar"
	"cubby/internal/network/gateway/web"
	"cubby/internal/storage/store"
)

const profileLayer = "profile"

// withinProfile adds a sandbox's profile to the policies around it, and its jar. A revoked profile's forks get nothing.
func (w *Warden) withinProfile(ctx context.Context, record core.Sandbox, own, tenant gateway.Policy) (gateway.Policy, error) {
	profile, err := w.Store.ProfileByID(ctx, record.ProfileID)
	if errors.Is(err, store.ErrNotFound) || (profile.Revoked && !record.Errand) || !w.trusts(record.Isolation) {
		return gateway.Policy{}, nil // a guest that a former server started is adopted, with no network
	}
	lists, listsErr := gateway.ParsePolicy(profileLayerOf(profile, record))
	if err := errors.Join(err, listsErr); err != nil {
		return gateway.Policy{}, err
	}
	policy := own.Within(profileLayer, lists.Within("tenant", tenant))
	if record.Proxy.Server == "" && profile.Proxy.Server != "" {
		proxy, err := w.openProxy(profile.Proxy)
		if err != nil {
			return gateway.Policy{}, err
		}
		policy = policy.Through(proxy).ProxyOf(profileLayer)
	}
	jarID, isRefused := record.JarID, false
	if !record.Errand {
		login, err := w.Store.CurrentLogin(ctx, profile.ID)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return gateway.Policy{}, err
		}
		jarID, isRefused = login.JarID, login.Dead
	}
	if jarID == "" {
		return policy, nil
	}
	basic, err := w.BasicLogin(ctx, jarID)
	if err != nil {
		return gateway.Policy{}, err
	}
	// Each request with a password that the site has refused would count towards locking the account.
	if !isRefused {
		policy = policy.WithBasicLogin(basic)
	}
	// A jar's cookies are in the memory of one host. A guest that ran elsewhere before its profile was sealed goes without.
	if profile.Host != w.Store.HostName() {
		return policy, nil
	}
	cookies, err := w.Jar(ctx, jarID)
	if err != nil {
		return gateway.Policy{}, err
	}
	cookies.SetOrder(jar.Order(profile.Order))
	return policy.WithJar(cookies), nil
}

// profileLayerOf returns what a profile adds to one of its sandboxes' policies. A sandbox that logs in is where a fenced
// profile's hosts are learnt, so if the server has stated that sandbox's reach, only the profile's deny list and rate bind it.
func profileLayerOf(profile core.Profile, record core.Sandbox) core.Network {
	if record.Errand && record.Network.StatesReach() {
		return profile.Network
	}
	return profile.Policy()
}

// ChangeProfile stores something of a profile, and returns when that is in force for its guests.
func (w *Warden) ChangeProfile(ctx context.Context, tenant, name string, write func() error) error {
	return w.spread(ctx, tenant, name, w.change(ctx, tenant, func(watch *Watch) bool { return watch.profile == name }, write))
}

// Allows reports whether all the policies that bind a sandbox let it ask for a URL.
func (w *Warden) Allows(ctx context.Context, tenant, id, address string) (bool, error) {
	record, err := w.Store.Sandbox(ctx, tenant, id)
	if err != nil {
		return false, err
	}
	policy, err := w.policyOf(ctx, record)
	return allows(policy, address), err
}

// NetworkAllows reports whether one policy lets a URL be asked for.
func NetworkAllows(network core.Network, address string) bool {
	policy, err := gateway.ParsePolicy(network)
	return err == nil && allows(policy, address)
}

// AllowedEntries returns those of some hosts, each with or without a port, that a policy lets through.
func AllowedEntries(network core.Network, entries []string) []string {
	policy, err := gateway.ParsePolicy(network)
	return slices.DeleteFunc(slices.Clone(entries), func(entry string) bool { return err != nil || !policy.AllowsEntry(entry) })
}

func allows(policy gateway.Policy, address string) bool {
	u, err := url.Parse(address)
	if err != nil {
		return false
	}
	port, err := strconv.ParseUint(cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme]), 10, 16)
	return err == nil && policy.Allows(u.Hostname(), uint16(port))
}

func jarPurpose(id string) string { return "jar " + id }

func basicPurpose(jarID string) string { return "basic " + jarID }

// AddJar stores a jar, which CollectJars removes unless a generation has it by then. Basic may be nil.
func (w *Warden) AddJar(ctx context.Context, profileID string, contents jar.Contents, basic *web.BasicLogin) (id string, err error) {
	id = core.NewID("jar")
	text, err := json.Marshal(contents)
	if err != nil {
		return "", err
	}
	var sealedBasic []byte
	if basic != nil {
		login, err := json.Marshal(basic)
		if err != nil {
			return "", err
		}
		sealedBasic = w.Key.Seal(basicPurpose(id), login)
	}
	return id, w.Store.AddJar(ctx, profileID, id, w.Key.Seal(jarPurpose(id), text), sealedBasic)
}

// BasicLogin returns a jar's HTTP Basic login, or nil. That never changes, so any host may read it.
func (w *Warden) BasicLogin(ctx context.Context, jarID string) (*web.BasicLogin, error) {
	sealed, err := w.Store.JarBasic(ctx, jarID)
	if err != nil || len(sealed) == 0 {
		return nil, err
	}
	text, err := w.Key.Open(basicPurpose(jarID), sealed)
	if err != nil {
		return nil, fmt.Errorf("read a profile's HTTP login: %w", err)
	}
	var login web.BasicLogin
	if json.Unmarshal(text, &login) != nil {
		return nil, errors.New("a profile's HTTP login is damaged")
	}
	return &login, nil
}

// Jar returns the one jar of that id, which saves itself.
func (w *Warden) Jar(ctx context.Context, id string) (*jar.Jar, error) {
	if open, found := w.jars.Load(id); found {
		return open.(*jar.Jar), nil
	}
	text, err := w.Store.Jar(ctx, id)
	if err == nil {
		text, err = w.Key.Open(jarPurpose(id), text)
	}
	var contents jar.Contents
	if err != nil || json.Unmarshal(text, &contents) != nil {
		return nil, fmt.Errorf("read a profile's sealed cookies: %w", cmp.Or(err, errors.New("they are damaged")))
	}
	open, _ := w.jars.LoadOrStore(id, jar.New(contents, func(changed jar.Contents) error {
		text, err := json.Marshal(changed)
		if err == nil {
			err = w.Store.SaveJar(context.Background(), id, w.Key.Seal(jarPurpose(id), text))
		}
		if errors.Is(err, store.ErrNotFound) {
			return nil // a reply came after the jar's end
		}
		return err
	}))
	return open.(*jar.Jar), nil
}

// ForgetJar has one read from the store when it is next needed, as after another host has had it.
func (w *Warden) ForgetJar(id string) { w.jars.Delete(id) }

// CollectJars removes a profile's jars that no generation has.
func (w *Warden) CollectJars(ctx context.Context, profileID string) error {
	ids, err := w.Store.DeleteUnusedJars(ctx, profileID)
	for _, id := range ids {
		w.jars.Delete(id)
	}
	return err
}
