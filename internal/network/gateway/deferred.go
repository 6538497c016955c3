package gateway

import (
	"bytes"
	"sync"

	"gvisor.dev/gvisor/pkg/tcpip/header"
)

const maxDeferredFrames, maxDeferredFrameSize = 128, 2048

// Held is the Rules of a guest that has no policy yet. Its connections and lookups wait unanswered until
// the gateway is told to start forwarding. A page would take a refusal for an outage, and remember it.
type Held struct{ *Control }

// deferredFrames queues the first frames of a guest that has no policy yet. The guest resends any that do not fit.
type deferredFrames struct {
	mu     sync.Mutex
	active bool
	frames [][]byte
}

// hold reports whether a packet has to wait, and if so queues its frame.
func (d *deferredFrames) hold(frame []byte, packet header.IPv4) bool {
	// TCP that opens no connection belongs to one of the server's own connections, or else draws a reset.
	if packet.TransportProtocol() == header.TCPProtocolNumber && !opensConnection(packet.Payload()) {
		return false
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.active && len(d.frames) < maxDeferredFrames && len(frame) <= maxDeferredFrameSize {
		d.frames = append(d.frames, bytes.Clone(frame))
	}
	return d.active
}

func opensConnection(segment header.TCP) bool {
	return len(segment) >= header.TCPMinimumSize &&
		segment.Flags().Contains(header.TCPFlagSyn) && !segment.Flags().Contains(header.TCPFlagAck)
}

// LetOut has the policy judge the frames that have waited for it, and all later traffic.
func (g *Gateway) LetOut() {
	g.deferred.mu.Lock()
	frames := g.deferred.frames
	g.deferred.frames = nil
	g.deferred.active = false
	g.deferred.mu.Unlock()
	for _, frame := range frames {
		g.receive(frame)
	}
}
