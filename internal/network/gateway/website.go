package gateway

import (
	"context"
	"net"
	"slices"
	"strconv"

	"cubby/internal/network/gateway/jar"
	"cubby/internal/network/gateway/opening"
	"cubby/internal/network/gateway/web"
)

// otherTLSPorts are those of mail, news, LDAP, DNS, FTP, SIP, XMPP, AMQP, IRC and MQTT,
// whose clients, like some of HTTP, name no protocol in their handshake.
var otherTLSPorts = []uint16{465, 563, 636, 853, 990, 993, 995, 5061, 5223, 5671, 6697, 8883}

// intercepts reports whether the gateway opens a connection's TLS: whether it is HTTPS to a host that has secrets or
// sealed cookies, or from a sandbox that has write rules. It records the answer in the facts, so that the connection
// is cut if the answer changes.
func (c *connection) intercepts(start opening.Opening) (bound bool) {
	isHTTPSToTarget := start.Kind == opening.TLS && c.claimOf(start) == (claim{}) && web.Speaks(start.Protocols)
	if !isHTTPSToTarget || c.gateway.network.trust.Issue == nil {
		return false
	}
	c.review(func(f *facts) {
		f.secrets = c.gateway.control.current().secretNames(c.to)
		if len(start.Protocols) > 0 || !slices.Contains(otherTLSPorts, c.to.port) {
			c.learnWeb(f)
		}
		bound = f.secrets != "" || f.sealed || (f.web && c.writes != nil)
	})
	return bound
}

func (c *connection) learnWeb(f *facts) {
	f.web = true
	f.sealed = c.jar() != nil
}

// jar returns the jar that currently covers the connection's host, or nil.
func (c *connection) jar() *jar.Jar {
	if j := c.gateway.control.current().jar; j.Covers(c.to.host()) {
		return j
	}
	return nil
}

// endWith ends the connection's requests as soon as the guest's end of it is gone.
func (c *connection) endWith(guest *flow) (stop func()) {
	done := make(chan struct{})
	go func() {
		select {
		case <-guest.ended:
			c.cancel(nil)
		case <-done:
		}
	}()
	return func() { close(done) }
}

func (c *connection) webSite(guest *flow, site *net.TCPConn, opened bool) web.Site {
	g := c.gateway
	return web.Site{
		Host:           c.to.host(),
		Port:           strconv.Itoa(int(c.to.port)),
		Conn:           site,
		Dial:           c.dialAgain,
		Proxy:          c.proxy.forWholeURLs(c.to),
		Reset:          guest.reset,
		Jar:            c.jar,
		Writes:         c.writes,
		Keep:           c.keep,
		PendingReplies: &c.pendingReplies,
		FetchIssuers:   c.fetchIssuers,
		AcquireDecoder: g.decoders.TryAcquire,
		IsNamedBy:      func(host string) bool { return c.hostClaim(host) == claim{} },
		Admit:          func(host string) (func(), error) { return c.admitRequest(host, opened) },
		Secrets:        func() []web.Secret { return g.control.current().secretsFor(c.to) },
		BasicLogin:     func(overTLS bool) *web.BasicLogin { return g.control.current().basicLoginFor(c.to, overTLS) },
		Note: func(allowed bool, reason string) {
			g.log.addUnlessRecent(c.to, verdict{allowed: allowed, reason: reason})
		},
	}
}

func (c *connection) hostClaim(host string) claim {
	if host == "" { // HTTP/1.0 needs no Host header
		return claim{}
	}
	return claimIn("HTTP host", host, c.to)
}

func (c *connection) admitRequest(host string, opened bool) (done func(), err error) {
	claimed := c.hostClaim(host)
	refuse := func(to target, reason string) (func(), error) {
		c.gateway.log.addUnlessRecent(to, deny(reason))
		return nil, refusal(reason)
	}
	// The write rules judge a request by the host that was dialled.
	if c.writes != nil && claimed != (claim{}) {
		return refuse(claimed.about(c.to),
			"named as the HTTP host of a connection to "+c.to.host()+", from a sandbox that has write rules")
	}
	// This holds under any policy: the server behind this name may pass a secret on to the site that is asked for.
	if opened && claimed != (claim{}) {
		return refuse(claimed.about(c.to),
			"named as the HTTP host of a connection to "+c.to.host()+", which has secrets or sealed cookies")
	}
	if err := c.checkClaim(claimed); err != nil {
		return nil, err
	}
	release, ok := c.gateway.requests.TryAcquire()
	if !ok {
		return refuse(c.to, "too many requests at once")
	}
	return release, nil
}

// dialAgain opens a further connection to the site, which counts against the guest's limit.
func (c *connection) dialAgain(ctx context.Context) (net.Conn, error) {
	g := c.gateway
	release, ok := g.connections.TryAcquire()
	if !ok {
		return nil, refusal("too many open connections")
	}
	site, err := c.dial(ctx)
	if err != nil {
		release()
		if ctx.Err() == nil {
			g.log.addUnlessRecent(c.to, allow("a further connection").after(err))
		}
		return nil, err
	}
	return web.OnClose(site, release), nil
}
