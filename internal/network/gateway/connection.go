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

// maxClaims bounds the names that one connection is remembered by.
const maxClaims = 64

// facts are all that has been learned of a connection. Each new policy judges them again.
type facts struct {
	to    target
	proxy Proxy
	// addrs are those that its name has led to, and proxyAddrs those of its proxy.
	addrs, proxyAddrs []netip.Addr
	claims            []claim
	// unread is set if it is relayed as it comes, where no secret could be added or masked.
	unread bool
	// secrets names those that its TLS was opened for.
	secrets string
	// web is set if it is HTTP, or TLS that could be opened, and sealed if a jar covered its host then.
	web, sealed bool
}

// judgeFacts also returns the host that a refusal is about.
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
	for _, said := range f.claims {
		if claimed := p.judgeClaim(f.to, said); v.allowed && !claimed.allowed {
			return said.about(f.to), claimed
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

// connection is one of the guest's, to a site.
type connection struct {
	gateway *Gateway
	to      target
	proxy   Proxy
	// ctx ends with the connection. If that was cut, its cause is errCut.
	ctx    context.Context
	cancel context.CancelCauseFunc
	// awaited may keep the site's end open for longer.
	awaited web.Awaited

	mu    sync.Mutex
	facts facts
}

const errCut = refusal("the connection was cut")

// open returns a connection and its first verdict. Whatever that is, end must be called.
func (g *Gateway) open(to target) (c *connection, v verdict, end func()) {
	c = &connection{gateway: g, to: to}
	c.ctx, c.cancel = context.WithCancelCause(g.ctx)
	c.mu.Lock()
	defer c.mu.Unlock()
	forget := g.control.track(c)
	policy := g.control.current()
	c.proxy, c.facts = policy.proxy, facts{to: to, proxy: policy.proxy}
	if _, v = policy.judgeFacts(c.facts); !v.allowed {
		c.cancel(nil)
	}
	return c, v, func() { c.cancel(nil); forget() }
}

// review adds to the facts, and cuts the connection unless the policy allows them. It reports whether that lives.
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

// hear judges a claim, and if it passes, holds the connection to it from then on.
func (c *connection) hear(said claim) error {
	if said == (claim{}) {
		return nil
	}
	v := c.gateway.control.current().judgeClaim(c.to, said)
	if !v.allowed || v.reported {
		c.gateway.log.addUnlessRecent(said.about(c.to), v)
	}
	if !v.allowed {
		return refusal(v.reason)
	}
	if !c.review(func(f *facts) {
		if len(f.claims) >= maxClaims {
			said = unreadable("it has named too many hosts")
		}
		f.claims = addNew(f.claims, said)
	}) {
		return errCut
	}
	return nil
}

// dial connects to the site, or with a proxy that takes whole URLs, to that.
func (c *connection) dial(ctx context.Context) (*net.TCPConn, error) {
	g := c.gateway
	if !g.dials.take() {
		return nil, refusal("too many connections are being made at once")
	}
	defer g.dials.release()
	site, addrs, err := g.network.route(ctx, c.to, g.control.current().Through(c.proxy), g.lookupRate)
	if err != nil {
		return nil, err
	}
	if !c.review(func(f *facts) {
		remote, _ := site.RemoteAddr().(*net.TCPAddr) // it always is
		if dialled := plainAddress(remote.AddrPort().Addr()); c.proxy.isSet() {
			f.addrs, f.proxyAddrs = addNew(f.addrs, addrs...), addNew(f.proxyAddrs, dialled)
		} else {
			f.addrs = addNew(f.addrs, dialled)
		}
	}) {
		resetSite(site)
		return nil, errCut
	}
	return site, nil
}
