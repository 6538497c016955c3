package gateway

import (
	"cmp"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"cubby/internal/core"
)

const (
	httpScheme, socksScheme = "http", "socks5"
	// maxLoginBytes is what SOCKS5 has room for, in each of a name and a password.
	maxLoginBytes = 255
	// maxHTTPLoginBytes leaves room for a token.
	maxHTTPLoginBytes = 4096
)

// Proxy is an upstream proxy. The zero Proxy means no proxy.
type Proxy struct {
	scheme         string
	at             target
	user, password string
}

// ParseProxy parses a URL or host:port. A user name or a password that is given separately wins over the URL's.
// Its errors quote nothing, since any part may be the password.
func ParseProxy(server, user, password string) (Proxy, error) {
	invalid := func(problem string) (Proxy, error) {
		return Proxy{}, core.Errorf(core.CodeInvalid,
			"proxy: %s; write one like http://proxy.example:3128 or socks5://user:password@proxy.example:1080", problem)
	}
	server = strings.TrimSpace(server)
	if !strings.Contains(server, "://") {
		server = httpScheme + "://" + server
	}
	parsed, err := url.Parse(server)
	if err != nil || (parsed.Path != "" && parsed.Path != "/") || parsed.RawQuery != "" || parsed.Fragment != "" {
		return invalid("it is not a URL of a host alone (in a password, write / ? # and % as %2F %3F %23 and %25)")
	}
	inURL, _ := parsed.User.Password()
	p := Proxy{user: cmp.Or(user, parsed.User.Username()), password: cmp.Or(password, inURL)}
	limit := maxLoginBytes
	switch parsed.Scheme {
	case httpScheme:
		p.scheme = httpScheme
		p.at.port = 80
		limit = maxHTTPLoginBytes
	case socksScheme, "socks5h", "socks":
		p.scheme = socksScheme
		p.at.port = 1080
	default:
		return invalid("only HTTP and SOCKS5 proxies are understood")
	}
	if parsed.Port() != "" {
		p.at.port, err = parsePort(parsed.Port())
		if err != nil {
			return invalid(err.Error())
		}
	}
	if addr, err := netip.ParseAddr(parsed.Hostname()); err == nil {
		p.at.addr = plainAddress(addr)
	} else {
		p.at.name, err = canonicalName(parsed.Hostname())
		if err != nil {
			return invalid("it names no host")
		}
	}
	switch {
	case p.user == "" && p.password != "":
		return invalid("it has a password and no user name")
	case p.scheme == httpScheme && strings.Contains(p.user, ":"):
		return invalid("an HTTP proxy's user name cannot hold a colon")
	case len(p.user) > limit || len(p.password) > limit:
		return invalid("its user name or password is over " + strconv.Itoa(limit) + " bytes")
	}
	return p, nil
}

func (p Proxy) isSet() bool { return p.scheme != "" }

// Server returns the proxy's URL, without its login.
func (p Proxy) Server() string { return p.scheme + "://" + p.at.authority() }

// Login returns the proxy's user name and password.
func (p Proxy) Login() (user, password string) { return p.user, p.password }

// takesWholeURLs reports whether requests go to the proxy as they would from
// a browser, with no tunnel. Most HTTP proxies refuse a tunnel to port 80.
func (p Proxy) takesWholeURLs(to target) bool {
	return p.scheme == httpScheme && to.port == plainWebPort
}

func (p Proxy) forWholeURLs(to target) *url.URL {
	if !p.takesWholeURLs(to) {
		return nil
	}
	address := &url.URL{Scheme: p.scheme, Host: p.at.authority()}
	if p.user != "" {
		address.User = url.UserPassword(p.user, p.password)
	}
	return address
}

func (t target) authority() string { return net.JoinHostPort(t.host(), strconv.Itoa(int(t.port))) }
