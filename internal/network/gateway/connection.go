package gateway

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"

	"cubby/internal/network/gateway/web"
)

// maxClaims bounds the hosts that one connection may name.
const maxClaims = 64

// facts are all that has been learned about a connection. Each new policy judges them again.
type facts struct {
	to    target
	proxy Proxy
	// addrs are the addresses that the target has resolved to, and proxyAddrs are the proxy's.
	addrs, proxyAddrs []netip.Addr
	claims            []claim
	// unread is set if the bytes are relayed as they come, so that no secret could be added or masked.
	unread bool
	// secrets names the secrets that its TLS was opened for.
	secrets string
	// web is set for HTTP, and for TLS that could be opened. sealed is set if a jar covered the host at that time.
	web, sealed bool
	// hasWriteRules is set if the sandbox had write rules when the connection was made.
	hasWriteRules bool
	// stream is the pass of the WebSocket or the unread protocol that the connection carries under those rules, if any.
	stream web.Pass
}

// judgeFacts decides on a connection. It also returns the host that a refusal is logged under.
func (p Policy) judgeFacts(f facts) (target, verdict) {
	v := p.judge(f.to)
	for _, addr := range f.addrs {
		v = v.and(p.judgeByDenyList(target{addr: addr, port: f.to.port}))
	}
	if f.proxy != p.proxy {
		v = v.and(deny("the sandbox's proxy has changed"))
	} else if f.proxy.isSet() {
		v = v.and(p.outerOnly().judge(f.proxy.at).of("the proxy"))
	}
	for _, addr := range f.proxyAddrs {
		v = v.and(p.outerOnly().judgeByDenyList(target{addr: addr, port: f.proxy.at.port}).of("the proxy"))
	}
	if f.unread && p.secretNames(f.to) != "" {
		v = v.and(deny("a host that has secrets takes only HTTP and HTTPS, under its own name"))
	} else if f.secrets != "" && f.secrets != p.secretNames(f.to) {
		v = v.and(deny("the host's secrets have changed"))
	}
	if f.web && f.sealed != p.jar.Covers(f.to.host()) {
		v = v.and(deny("the host's cookies have been sealed or withdrawn"))
	}
	v = v.and(p.judgeWrites(f))
	for _, claimed := range f.claims {
		if onClaim := p.judgeClaim(f.to, claimed); v.allowed && !onClaim.allowed {
			return claimed.about(f.to), onClaim
		}
	}
	return f.to, v
}

func addNew[T comparable](list []T, items ...T) []T {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

// connection is one TCP connection from the guest to a site.
type connection struct {
	gateway *Gateway
	to      target
	proxy   Proxy
	writes  web.WriteGate
	// ctx ends with the connection. If the policy cut the connection, the cause is errCut.
	ctx    context.Context
	cancel context.CancelCauseFunc
	// pendingReplies may keep the site's end open after the guest's has closed.
	pendingReplies web.PendingReplies

	mu    sync.Mutex
	facts facts
}

const errCut = refusal("the connection was cut")

// open returns a new connection and its first verdict. The caller must call end, whatever the verdict.
func (g *Gateway) open(to target) (c *connection, v verdict, end func()) {
	c = &connection{gateway: g, to: to}
	c.ctx, c.cancel = context.WithCancelCause(g.ctx)
	c.mu.Lock()
	defer c.mu.Unlock()
	untrack := g.control.track(c)
	policy := g.control.current()
	c.proxy = policy.proxy
	c.writes = policy.writes
	c.facts = facts{to: to, proxy: policy.proxy, hasWriteRules: policy.writes != nil}
	if _, v = policy.judgeFacts(c.facts); !v.allowed {
		c.cancel(nil)
	}
	return c, v, func() {
		c.cancel(nil)
		untrack()
	}
}

// review lets learn add to the facts, and cuts the connection unless the current policy allows them.
// It reports whether the connection is still open.
func (c *connection) review(learn func(*facts)) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		return false
	}
	learn(&c.facts)
	about, v := c.gateway.control.current().judgeFacts(c.facts)
	if !v.allowed {
		c.gateway.log.add(about, deny("cut: "+v.reason))
		c.cancel(errCut)
	}
	return v.allowed
}

func (c *connection) wasCut() bool { return errors.Is(context.Cause(c.ctx), errCut) }

// checkClaim judges a claim. A claim that passes is added to the facts, so that later policies judge it too.
func (c *connection) checkClaim(claimed claim) error {
	if claimed == (claim{}) {
		return nil
	}
	v := c.gateway.control.current().judgeClaim(c.to, claimed)
	if !v.allowed || v.reported {
		c.gateway.log.addUnlessRecent(claimed.about(c.to), v)
	}
	if !v.allowed {
		return refusal(v.reason)
	}
	isOpen := c.review(func(f *facts) {
		if len(f.claims) >= maxClaims {
			claimed = unreadable("it has named too many hosts")
		}
		f.claims = addNew(f.claims, claimed)
	})
	if !isOpen {
		return errCut
	}
	return nil
}

// dial connects to the site. With a proxy that takes whole URLs, it connects to the proxy instead.
func (c *connection) dial(ctx context.Context) (*net.TCPConn, error) {
	g := c.gateway
	release, ok := g.dials.TryAcquire()
	if !ok {
		return nil, refusal("too many connections are being made at once")
	}
	defer release()
	site, addrs, err := g.network.route(ctx, c.to, g.control.current().Through(c.proxy), g.lookupRate)
	if err != nil {
		return nil, err
	}
	remote, _ := site.RemoteAddr().(*net.TCPAddr) // a TCP connection has no other kind
	dialled := plainAddress(remote.AddrPort().Addr())
	isOpen := c.review(func(f *facts) {
		if c.proxy.isSet() {
			f.addrs = addNew(f.addrs, addrs...)
			f.proxyAddrs = addNew(f.proxyAddrs, dialled)
		} else {
			f.addrs = addNew(f.addrs, dialled)
		}
	})
	if !isOpen {
		resetSite(site)
		return nil, errCut
	}
	return site, nil
}
