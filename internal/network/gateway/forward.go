package gateway

import (
	"net/netip"

	"gvisor.dev/gvisor/pkg/tcpip/transport/tcp"
	"gvisor.dev/gvisor/pkg/waiter"
)

// handleSYN serves one connection from the guest, from its first segment to its last.
func (g *Gateway) handleSYN(request *tcp.ForwarderRequest) {
	if !g.beginWork() {
		request.Complete(true)
		return
	}
	defer g.work.Done()
	id := request.ID()
	to, known := g.targetAt(netip.AddrFrom4(id.LocalAddress.As4()), id.LocalPort)
	switch {
	case !known:
		g.refuse(request, to, deny("no name has this stand-in address; look the name up again"))
	case to.addr != gatewayAddr:
		g.forward(request, to)
	case to.port != dnsPort:
		g.refuse(request, to, deny("the gateway serves only DNS"))
	default:
		g.acceptDNSStream(request, to)
	}
}

func (g *Gateway) acceptDNSStream(request *tcp.ForwarderRequest, to target) {
	release, ok := g.dnsStreams.TryAcquire()
	if !ok {
		g.refuse(request, to, deny("too many DNS connections"))
		return
	}
	defer release()
	if guest, ok := accept(request); ok {
		g.serveDNSStream(guest)
	}
}

// targetAt turns a stand-in address back into its name. It reports false for a stand-in address that has no name.
func (g *Gateway) targetAt(addr netip.Addr, port uint16) (target, bool) {
	if !standInRange.Contains(addr) {
		return target{addr: addr, port: port}, true
	}
	if name, ok := g.names.nameOf(addr); ok {
		return target{name: name, port: port}, true
	}
	return target{addr: addr, port: port}, false
}

// forward connects the guest to a site. It dials before it accepts, so that a site that is down is a failed connect.
func (g *Gateway) forward(request *tcp.ForwarderRequest, to target) {
	c, v, end := g.open(to)
	defer end()
	if !v.allowed {
		g.refuse(request, to, v)
		return
	}
	release, ok := g.connections.TryAcquire()
	if !ok {
		g.refuse(request, to, deny("too many open connections"))
		return
	}
	defer release()
	site, err := c.dial(c.ctx)
	if err != nil && c.wasCut() {
		request.Complete(true) // the cut has been logged
		return
	}
	if err != nil {
		g.refuse(request, to, v.after(err))
		return
	}
	g.contacts.add(to.host())
	counters := g.log.add(to, v)
	guest, ok := accept(request)
	if !ok {
		resetSite(site)
		return
	}
	c.serve(c.newFlow(guest, counters), site)
}

func (g *Gateway) refuse(request *tcp.ForwarderRequest, to target, v verdict) {
	g.log.add(to, v)
	request.Complete(true)
}

// accept completes the handshake. It reports false if the guest has gone away.
func accept(request *tcp.ForwarderRequest) (*guestConn, bool) {
	events := new(waiter.Queue)
	endpoint, failure := request.CreateEndpoint(events)
	request.Complete(failure != nil)
	if failure != nil {
		return nil, false
	}
	endpoint.SocketOptions().SetSendBufferSize(egressSendBuffer, true)
	return newGuestConn(events, endpoint), true
}
