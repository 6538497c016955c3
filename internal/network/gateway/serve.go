package gateway

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"cubby/internal/network/gateway/opening"
)

// serve handles an accepted connection until it ends. Nothing is sent to the site before the guest's opening is judged.
func (c *connection) serve(guest *flow, site *net.TCPConn) {
	defer guest.finish()
	abort := func() {
		guest.reset()
		c.pendingReplies.After(func() { resetSite(site) })
	}
	defer context.AfterFunc(c.ctx, abort)()
	first, guestFirst := awaitFirstBytes(guest, site)
	wholeURLs := c.proxy.takesWholeURLs(c.to)
	switch {
	case guestFirst:
	case wholeURLs: // the proxy has hung up
		abort()
		return
	default:
		openGuest := func() io.Reader { return c.checkedReader(readOpening(guest, nil), guest) }
		relay(guest, &lazyReader{open: openGuest}, site, abort)
		return
	}
	start := readOpening(guest, first)
	replayed := &replayedFlow{guest, io.MultiReader(bytes.NewReader(start.Bytes), guest)}
	switch {
	case start.Kind == opening.HTTP1 || start.Kind == opening.HTTP2:
		c.review(c.learnWeb)
		defer c.endWith(guest)()
		c.webSite(guest, site, false).ServePlain(c.ctx, replayed, start.Kind == opening.HTTP2)
	case wholeURLs:
		if start.Kind != opening.Silence {
			c.gateway.log.add(c.to, deny("through an HTTP proxy, port 80 carries only HTTP"))
		}
		abort()
	case c.intercepts(start):
		defer c.endWith(guest)()
		c.webSite(guest, site, true).ServeTLS(c.ctx, replayed, start.Protocols, c.gateway.network.trust)
	default:
		relay(guest, c.checkedReader(start, guest), site, abort)
	}
}

// awaitFirstBytes returns the guest's first bytes, unless the site sends first, as in SSH or SMTP.
func awaitFirstBytes(guest *flow, site *net.TCPConn) (first []byte, guestFirst bool) {
	// Whichever side sends first interrupts the read from the other, by a deadline in the past.
	// The errors are dropped because they occur only on a closed connection, whose reads fail too.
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
	_ = site.SetReadDeadline(time.Time{})
	_ = guest.SetReadDeadline(time.Time{})
	return first[:size], size > 0 || errors.Is(err, io.EOF)
}

// readOpening reads the guest's opening, which starts with first. Once the guest has begun, it has openingTimeout.
func readOpening(guest *flow, first []byte) opening.Opening {
	if len(first) > 0 {
		// Deadlines fail only on a closed connection, whose reads fail too.
		_ = guest.SetReadDeadline(time.Now().Add(openingTimeout))
		defer func() { _ = guest.SetReadDeadline(time.Time{}) }()
	}
	unread := bytes.NewReader(first)
	start := opening.Read(io.MultiReader(unread, guest))
	start.Bytes = append(start.Bytes, first[len(first)-unread.Len():]...)
	return start
}

// checkedReader returns all that the guest sends, for relaying unread.
// If the opening is refused, the connection is cut and the reader fails at once.
func (c *connection) checkedReader(start opening.Opening, guest *flow) io.Reader {
	checkOrCut := func(claimed claim) error {
		err := c.checkClaim(claimed)
		if err != nil {
			c.cancel(errCut)
		}
		return err
	}
	// A flow fails every read once its connection is cut.
	if checkOrCut(c.claimOf(start)) != nil {
		return guest
	}
	if !c.review(func(f *facts) { f.unread = start.Kind != opening.Silence }) {
		return guest
	}
	if start.Kind != opening.Silence && !c.admitStream(guest, c.claimOf(start)) {
		return guest
	}
	// Under write rules, nothing may follow an opening that ended in a failed read, since it has not been judged.
	if start.Kind == opening.Silence && c.writes != nil {
		return bytes.NewReader(nil)
	}
	all := io.MultiReader(bytes.NewReader(start.Bytes), guest)
	if start.Kind != opening.Other {
		return all
	}
	return opening.WatchForHTTP(all, func() error { return checkOrCut(unreadable("its HTTP request is malformed")) })
}

// claimOf returns what an opening says about the host that it is for.
func (c *connection) claimOf(start opening.Opening) claim {
	switch start.Kind {
	case opening.Silence:
	case opening.TLS:
		if start.ServerName != "" {
			return claimIn("TLS name", start.ServerName, c.to)
		}
		if c.to.name != "" {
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
