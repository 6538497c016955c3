package gateway

import "cubby/internal/network/gateway/web"

// WithWrites returns p with a gate for writes. The gateway then opens the TLS of every host.
func (p Policy) WithWrites(gate web.WriteGate) Policy {
	p.writes = gate
	return p
}

// judgeWrites decides whether the write rules let a connection stay open.
func (p Policy) judgeWrites(f facts) verdict {
	// A connection from before the rules may be TLS that the gateway has not opened.
	if f.hasWriteRules != (p.writes != nil) {
		return deny("the sandbox's write rules have been set or removed")
	}
	if f.stream != nil && !f.stream.StillAllowed() {
		return deny("the write rules no longer allow it")
	}
	return allow("the write rules allow it")
}

// keep ties a connection to the pass of a stream that it carries, so that stricter rules cut the connection.
// It reports whether the connection is still open.
func (c *connection) keep(pass web.Pass) bool {
	// An upgrade that the site declined leaves its connection free for the next, so only the newest pass counts.
	return c.review(func(f *facts) { f.stream = pass })
}

// admitStream has the write rules judge a connection whose bytes are to be relayed unread.
// It cuts the connection if they refuse it.
func (c *connection) admitStream(guest *flow, claimed claim) (isOpen bool) {
	if c.writes == nil {
		return true
	}
	waiting, stop := guest.untilHangUp(c.ctx)
	defer stop()
	// Under a name of another host, a stream could reach a site that a rule protects.
	misnamed := claimed.field != ""
	pass, err := c.writes.AdmitStream(waiting, c.to.host(), int(c.to.port), misnamed)
	if err != nil {
		c.gateway.log.addUnlessRecent(c.to, allow("cut: the write rules do not allow a protocol that Cubby cannot read"))
		c.cancel(errCut)
		return false
	}
	pass.Done(0)
	return c.keep(pass)
}
