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

// Names are those under which the console may be used, beside addresses and localhost, which no stranger's DNS can stand behind.
type Names struct {
	// Hosts are in lower case.
	Hosts []string
	// Certificate, unless nil, is the server's own, whose names count too.
	Certificate *x509.Certificate
}

func (n Names) check(authority string) error {
	host := strings.ToLower((&url.URL{Host: authority}).Hostname())
	if _, err := netip.ParseAddr(host); err == nil || host == "localhost" || slices.Contains(n.Hosts, host) ||
		(n.Certificate != nil && n.Certificate.VerifyHostname(host) == nil) {
		return nil
	}
	return core.Errorf(core.CodeForbidden, "the console is not served under the name %.100q; if that name is yours, start the server with --console-host and it", host)
}

var errOtherOrigin = core.Errorf(core.CodeForbidden, "this request comes from another origin than the console's")

// OriginOf returns the origin that a request to sign in comes from, if that is the console's own.
func (n Names) OriginOf(r *http.Request) (string, error) {
	origin := r.Header.Get("Origin")
	u, err := url.Parse(origin)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || origin != u.Scheme+"://"+u.Host {
		return "", errOtherOrigin
	}
	// A proxy may change the host, but then the operator has named the origin's.
	if u.Host != r.Host && !slices.Contains(n.Hosts, u.Hostname()) && r.Header.Get("Sec-Fetch-Site") != "same-origin" {
		return "", errOtherOrigin
	}
	if err := n.check(u.Host); err != nil {
		return "", err
	}
	return origin, n.Admit(r, origin)
}

// Admit refuses a request with a session's cookie, unless it comes from the origin that signed in.
func (n Names) Admit(r *http.Request, signedIn string) error {
	origin, site := r.Header.Get("Origin"), r.Header.Get("Sec-Fetch-Site")
	// A browser leaves the origin out only of a plain read.
	plainRead := origin == "" && r.Method == http.MethodGet && r.Header.Get("Upgrade") == ""
	if (origin != signedIn && !plainRead) || (site != "" && site != "same-origin" && site != "none") {
		return errOtherOrigin
	}
	return n.check(r.Host)
}
