package gateway

import (
	"bytes"
	"sync"

	"gvisor.dev/gvisor/pkg/tcpip/header"
)

const maxHeldFrames, maxHeldFrameSize = 128, 2048

// Held is the Rules of a guest that has no policy yet. Until LetOut, all that it starts waits
// unanswered: a page would take a refusal for an outage, and remember it.
type Held struct{ *Control }

// waitingRoom has a held guest's first frames. It sends any others again by itself.
type waitingRoom struct {
	mu     sync.Mutex
	closed bool
	frames [][]byte
}

// keep reports whether a packet has to wait. TCP that opens nothing goes on: that is the server's own, or draws a reset.
func (w *waitingRoom) keep(frame []byte, packet header.IPv4) bool {
	if segment := header.TCP(packet.Payload()); packet.TransportProtocol() == header.TCPProtocolNumber &&
		(len(segment) < header.TCPMinimumSize || !segment.Flags().Contains(header.TCPFlagSyn) || segment.Flags().Contains(header.TCPFlagAck)) {
		return false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed && len(w.frames) < maxHeldFrames && len(frame) <= maxHeldFrameSize {
		w.frames = append(w.frames, bytes.Clone(frame))
	}
	return w.closed
}

// LetOut has the policy judge what a held guest has started, and all that it starts from now on.
func (g *Gateway) LetOut() {
	g.waiting.mu.Lock()
	frames := g.waiting.frames
	g.waiting.closed, g.waiting.frames = false, nil
	g.waiting.mu.Unlock()
	for _, frame := range frames {
		g.receive(frame)
	}
}
