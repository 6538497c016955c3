package gateway

import (
	"cmp"
	"net/url"
	"strconv"

	"cubby/internal/network/gateway/web"
)

// WithBasicLogin returns p with an HTTP Basic login. The login allows no host by itself.
func (p Policy) WithBasicLogin(login *web.BasicLogin) Policy {
	p.basic = login
	return p
}

// basicLoginFor returns the policy's login if it is for exactly this host, port and scheme, or else nil.
func (p Policy) basicLoginFor(to target, overTLS bool) *web.BasicLogin {
	if p.basic == nil {
		return nil
	}
	origin, err := url.Parse(p.basic.Origin)
	if err != nil || (origin.Scheme == "https") != overTLS {
		return nil
	}
	port := cmp.Or(origin.Port(), map[string]string{"http": "80", "https": "443"}[origin.Scheme])
	if origin.Hostname() != to.host() || port != strconv.Itoa(int(to.port)) {
		return nil
	}
	return p.basic
}
