package egress

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"cubby/internal/core"
	"cubby/internal/network/gateway"
)

const proxyPurpose = "proxy login"

// noProxy, as a server, drops the proxy that a fork would inherit.
const noProxy = "none"

// ProxyRequest is a proxy as its owner wrote it.
type ProxyRequest struct {
	Server   string `json:"Server"`
	Username string `json:"Username"`
	Password string `json:"Password"`
}

// SealProxy checks a proxy against the tenant's policy, and returns it as it is stored, with its login encrypted.
func (m *Manager) SealProxy(ctx context.Context, tenant string, request ProxyRequest) (core.Proxy, error) {
	if strings.EqualFold(request.Server, noProxy) {
		return core.Proxy{}, nil
	}
	proxy, err := gateway.ParseProxy(request.Server, request.Username, request.Password)
	if err != nil {
		return core.Proxy{}, err
	}
	policy, err := m.policyOf(ctx, core.Sandbox{Tenant: tenant})
	if err != nil {
		return core.Proxy{}, err
	}
	if err := policy.Through(proxy).CheckProxy(); err != nil {
		return core.Proxy{}, err
	}
	user, password := proxy.Login()
	if user == "" {
		return core.Proxy{Server: proxy.Server()}, nil
	}
	// The login is stored as bytes, since a password in a URL need not be UTF-8.
	login, err := json.Marshal([2][]byte{[]byte(user), []byte(password)})
	if err != nil {
		return core.Proxy{}, fmt.Errorf("encode the proxy's login: %w", err)
	}
	return core.Proxy{Server: proxy.Server(), SealedLogin: m.Key.Seal(proxyPurpose, login)}, nil
}

// CheckOwnProxy refuses a sandbox's own proxy if its profile's policy does not allow connections to the proxy.
func (m *Manager) CheckOwnProxy(ctx context.Context, record core.Sandbox) error {
	if record.ProfileID == "" || record.Proxy.Server == "" {
		return nil
	}
	profile, err := m.Store.Profiles.ByID(ctx, record.ProfileID)
	if err != nil {
		return err
	}
	_, address, _ := strings.Cut(record.Proxy.Server, "://")
	if !NetworkAllows(profile.Policy(), "https://"+address) {
		return core.Errorf(core.CodeForbidden,
			"profile %s does not allow the proxy %s; if you trust it, run: cubby profile set %[1]s --allow-also %[2]s",
			profile.Name, address)
	}
	return nil
}

func (m *Manager) openProxy(stored core.Proxy) (gateway.Proxy, error) {
	if stored.Server == "" {
		return gateway.Proxy{}, nil
	}
	var login [2][]byte
	if len(stored.SealedLogin) > 0 {
		text, err := m.Key.Open(proxyPurpose, stored.SealedLogin)
		if err != nil || json.Unmarshal(text, &login) != nil {
			return gateway.Proxy{}, core.Errorf(core.CodeConflict,
				"the login of the sandbox's proxy is damaged, or was encrypted with another key; set the proxy again")
		}
	}
	return gateway.ParseProxy(stored.Server, string(login[0]), string(login[1]))
}
