package gateway

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"cubby/internal/gateway/opening"
	"cubby/internal/gateway/web"
)

// carry serves an accepted connection to its end. No byte of the guest's goes on before its opening has been judged.
func (c *connection) carry(guest *flow, site *net.TCPConn) {
	defer guest.finish()
	abort := func() {
		guest.reset()
		resetSite(site)
	}
	defer context.AfterFunc(c.ctx, abort)()
	first, guestFirst := awaitFirstWord(guest, site)
	wholeURLs := c.proxy.takesWholeURLs(c.to)
	switch {
	case guestFirst:
	case wholeURLs: // the proxy has hung up
		abort()
		return
	default:
		relay(guest, &lazyReader{open: func() io.Reader { return c.checked(readOpening(guest, nil), guest) }}, site, abort)
		return
	}
	start := readOpening(guest, first)
	replayed := &replayedFlow{guest, io.MultiReader(bytes.NewReader(start.Bytes), guest)}
	switch {
	case start.Kind == opening.HTTP1 || start.Kind == opening.HTTP2:
		defer c.endWith(guest)()
		c.webSite(guest, site, false).ServePlain(c.ctx, replayed, start.Kind == opening.HTTP2)
	case wholeURLs:
		if start.Kind != opening.Silence {
			c.gateway.log.add(c.to, deny("through an HTTP proxy, port 80 carries only HTTP"))
		}
		abort()
	case c.opens(start):
		defer c.endWith(guest)()
		c.webSite(guest, site, true).ServeTLS(c.ctx, replayed, start.Protocols, c.gateway.network.trust)
	default:
		relay(guest, c.checked(start, guest), site, abort)
	}
}

// awaitFirstWord returns the guest's first bytes, unless the site, as in SSH or SMTP, has something to say before.
func awaitFirstWord(guest *flow, site *net.TCPConn) (first []byte, guestFirst bool) {
	// Deadlines fail only on a closed connection, whose reads fail too.
	var watching sync.WaitGroup
	watching.Go(func() {
		if raw, err := site.SyscallConn(); err == nil {
			_ = raw.Read(func(fd uintptr) bool {
				_, _, err := unix.Recvfrom(int(fd), make([]byte, 1), unix.MSG_PEEK|unix.MSG_DONTWAIT)
				return !errors.Is(err, syscall.EAGAIN)
			})
		}
		_ = guest.SetReadDeadline(time.Unix(1, 0))
	})
	first = make([]byte, 2048)
	size, err := guest.Read(first)
	_ = site.SetReadDeadline(time.Unix(1, 0))
	watching.Wait()
	_, _ = site.SetReadDeadline(time.Time{}), guest.SetReadDeadline(time.Time{})
	return first[:size], size > 0 || errors.Is(err, io.EOF)
}

// readOpening gives the guest openingTimeout from its first byte, if that has come.
func readOpening(guest *flow, first []byte) opening.Opening {
	if len(first) > 0 {
		_ = guest.SetReadDeadline(time.Now().Add(openingTimeout))
		defer func() { _ = guest.SetReadDeadline(time.Time{}) }()
	}
	unread := bytes.NewReader(first)
	start := opening.Read(io.MultiReader(unread, guest))
	start.Bytes = append(start.Bytes, first[len(first)-unread.Len():]...)
	return start
}

// checked returns all that the guest sends, to be relayed unread, or fails at once if its opening is refused.
func (c *connection) checked(start opening.Opening, guest *flow) io.Reader {
	hearOrCut := func(said claim) error {
		err := c.hear(said)
		if err != nil {
			c.cancel(errCut)
		}
		return err
	}
	if hearOrCut(c.claimOf(start)) != nil || !c.review(func(f *facts) { f.unread = start.Kind != opening.Silence }) {
		return guest // which fails from here on
	}
	all := io.MultiReader(bytes.NewReader(start.Bytes), guest)
	if start.Kind != opening.Other {
		return all
	}
	return opening.WatchForHTTP(all, func() error { return hearOrCut(unreadable("its HTTP request is malformed")) })
}

func (c *connection) claimOf(start opening.Opening) claim {
	switch start.Kind {
	case opening.Silence:
	case opening.TLS:
		if start.ServerName != "" {
			return claimIn("TLS name", start.ServerName, c.to)
		} else if c.to.name != "" {
			return unreadable("its TLS handshake names no host")
		}
	case opening.BrokenTLS:
		return unreadable("its TLS handshake is malformed")
	case opening.ProxyRequest:
		return unreadable("it asks the host to act as a proxy; give the sandbox a proxy instead")
	case opening.HTTP1, opening.HTTP2:
		return unreadable("its HTTP request came after the site had spoken or hung up")
	case opening.Other:
		if slices.Contains(c.gateway.network.limits.webOnlyPorts, c.to.port) {
			return unreadable("this port carries only TLS and HTTP")
		}
	}
	return claim{}
}

// opens reports whether a connection is HTTPS to a host that has secrets. If that changes, the connection is cut.
func (c *connection) opens(start opening.Opening) (bound bool) {
	if start.Kind != opening.TLS || c.claimOf(start) != (claim{}) || !web.Speaks(start.Protocols) || c.gateway.network.trust.Issue == nil {
		return false
	}
	c.review(func(f *facts) {
		f.secrets = c.gateway.control.current().secretNames(c.to)
		bound = f.secrets != ""
	})
	return bound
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
		Host: c.to.host(), Port: strconv.Itoa(int(c.to.port)), Conn: site, Dial: c.dialAgain, Proxy: c.proxy.forWholeURLs(c.to),
		Reset:   guest.reset,
		Admit:   func(host string) (func(), error) { return c.admitRequest(host, opened) },
		Secrets: func() []web.Secret { return g.control.current().secretsFor(c.to) },
		Note: func(allowed bool, reason string) {
			g.log.addUnlessRecent(c.to, verdict{allowed: allowed, reason: reason})
		},
	}
}

func (c *connection) admitRequest(host string, opened bool) (done func(), err error) {
	var said claim
	if host != "" { // HTTP/1.0 needs none, and gets the site's
		said = claimIn("HTTP host", host, c.to)
	}
	turnAway := func(to target, reason string) (func(), error) {
		c.gateway.log.addUnlessRecent(to, deny(reason))
		return nil, refusal(reason)
	}
	// Whatever the policy: the server behind this name may hand a secret to the site that is asked for.
	if opened && said != (claim{}) {
		return turnAway(said.about(c.to), "named as the HTTP host of a connection to "+c.to.host()+", which has secrets")
	}
	if err := c.hear(said); err != nil {
		return nil, err
	}
	if !c.gateway.requests.take() {
		return turnAway(c.to, "too many requests at once")
	}
	return c.gateway.requests.release, nil
}

// dialAgain counts each further connection to the site as one of the guest's.
func (c *connection) dialAgain(ctx context.Context) (net.Conn, error) {
	g := c.gateway
	if !g.connections.take() {
		return nil, refusal("too many open connections")
	}
	site, err := c.dial(ctx)
	if err != nil {
		if g.connections.release(); ctx.Err() == nil {
			g.log.addUnlessRecent(c.to, allow("a further connection").after(err))
		}
		return nil, err
	}
	return web.OnClose(site, g.connections.release), nil
}

// lazyReader puts off a choice of reader until its first read.
type lazyReader struct {
	open func() io.Reader
	from io.Reader
}

func (r *lazyReader) Read(p []byte) (int, error) {
	if r.from == nil {
		r.from = r.open()
	}
	return r.from.Read(p)
}
