package console

import (
	"crypto/x509"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"cubby/internal/core"
)

// Names are the host names under which the console may be used. The list defends against DNS rebinding. IP addresses
// and localhost are always allowed, because an attacker's DNS has no control over them.
type Names struct {
	// Hosts are in lower case.
	Hosts []string
	// Certificate is the server's own certificate, or nil. Its names are allowed too.
	Certificate *x509.Certificate
}

func (n Names) allows(host string) bool {
	_, err := netip.ParseAddr(host)
	isAddress := err == nil
	inCertificate := n.Certificate != nil && n.Certificate.VerifyHostname(host) == nil
	return isAddress || host == "localhost" || slices.Contains(n.Hosts, host) || inCertificate
}

// checkHost refuses a host, with or without a port, whose name is not allowed.
func (n Names) checkHost(authority string) error {
	host := strings.ToLower((&url.URL{Host: authority}).Hostname())
	if !n.allows(host) {
		return core.Errorf(core.CodeForbidden, "the console is not served under the name %.100q; "+
			"if that name is yours, start the server with --console-host and it", host)
	}
	return nil
}

var errOtherOrigin = core.Errorf(core.CodeForbidden, "this request comes from another origin than the console's")

// OriginOf returns the origin of a request to sign in. It fails unless that origin is the console's own.
func (n Names) OriginOf(r *http.Request) (string, error) {
	origin := r.Header.Get("Origin")
	u, err := url.Parse(origin)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || origin != u.Scheme+"://"+u.Host {
		return "", errOtherOrigin
	}
	// A proxy may rewrite the Host header. The origin then counts if the operator has named it, or if the browser
	// says that the request is same-origin.
	named := slices.Contains(n.Hosts, u.Hostname())
	if u.Host != r.Host && !named && r.Header.Get("Sec-Fetch-Site") != "same-origin" {
		return "", errOtherOrigin
	}
	if err := n.checkHost(u.Host); err != nil {
		return "", err
	}
	return origin, n.Admit(r, origin)
}

// Admit checks a request that has a session's cookie. It fails unless the request comes from the session's origin.
func (n Names) Admit(r *http.Request, sessionOrigin string) error {
	origin := r.Header.Get("Origin")
	// A browser omits the Origin header only from a plain GET.
	plainGet := origin == "" && r.Method == http.MethodGet && r.Header.Get("Upgrade") == ""
	if origin != sessionOrigin && !plainGet {
		return errOtherOrigin
	}
	site := r.Header.Get("Sec-Fetch-Site")
	if site != "" && site != "same-origin" && site != "none" {
		return errOtherOrigin
	}
	return n.checkHost(r.Host)
}
