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

// carry serves an accepted connection to its end. No byte of the guest's goes on before its opening has been judged.
func (c *connection) carry(guest *flow, site *net.TCPConn) {
	defer guest.finish()
	abort := func() {
		guest.reset()
		c.awaited.Then(func() { resetSite(site) })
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
		c.review(c.learnWeb)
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
