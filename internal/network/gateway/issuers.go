package gateway

import (
	"context"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"net/url"

	"cubby/internal/network/gateway/issuers"
)

// maxIssuerHeaderBytes bounds the headers of a reply that brings a certificate.
const maxIssuerHeaderBytes = 32 << 10

// fetchIssuers gets the certificates at a URL that the site's own certificate names.
//
// Allow lists do not apply, since none names a certificate authority's host. The deny lists, the address rules and
// the proxy do apply. The guest chooses no byte of the request and sees none of the reply. A hostile site can
// only have a GET sent to port 80 of a public host, as it can with any browser that visits it.
func (c *connection) fetchIssuers(ctx context.Context, address string) ([]*x509.Certificate, error) {
	return c.gateway.issuers.Fetch(ctx, address, issuerTransport{c})
}

// issuerTransport makes each request on a connection of its own.
type issuerTransport struct{ conn *connection }

func (t issuerTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	c, g := t.conn, t.conn.gateway
	to, err := g.issuerAt(request.URL)
	if err != nil {
		return nil, err
	}
	conn, _, err := g.network.route(request.Context(), to, g.control.current().Through(c.proxy), g.lookupRate)
	g.log.addUnlessRecent(c.to, allow("its issuer's certificate was requested from "+to.host()))
	if refused, ok := errors.AsType[refusal](err); ok {
		return nil, issuers.Refusal(refused)
	}
	if err != nil {
		return nil, err
	}
	context.AfterFunc(request.Context(), func() { _ = conn.Close() }) // the transport may have closed it
	transport := &http.Transport{
		DialContext:       func(context.Context, string, string) (net.Conn, error) { return conn, nil },
		Proxy:             http.ProxyURL(c.proxy.forWholeURLs(to)),
		DisableKeepAlives: true, DisableCompression: true, MaxResponseHeaderBytes: maxIssuerHeaderBytes,
	}
	return transport.RoundTrip(request)
}

// issuerAt returns the host of a URL, if a certificate may be fetched from it.
func (g *Gateway) issuerAt(address *url.URL) (target, error) {
	port := uint16(plainWebPort)
	var err error
	if address.Port() != "" {
		port, err = parsePort(address.Port())
	}
	if err != nil || port != g.network.limits.issuerPort {
		return target{}, issuers.Refusal("its URL is not on port 80")
	}
	to := targetOf(address.Hostname(), port)
	if to.addr.IsValid() {
		to.addr = plainAddress(to.addr)
	} else {
		to.name, err = canonicalName(to.name)
		if err != nil {
			return target{}, issuers.Refusal("its URL names no host")
		}
	}
	if v := g.control.current().judgeByDenyList(to); !v.allowed {
		return target{}, issuers.Refusal(v.reason)
	}
	return to, nil
}
