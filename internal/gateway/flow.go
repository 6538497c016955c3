package gateway

import (
	"context"
	"io"
	"slices"

	"golang.org/x/time/rate"
)

// flow is the guest's end of a connection to a site. It counts and paces
// what passes, and passes nothing once the connection has been cut.
type flow struct {
	*guestConn
	of       *connection
	counters *record
	paced    pacedWriter
}

func (c *connection) newFlow(guest *guestConn, counters *record) *flow {
	return &flow{guestConn: guest, of: c, counters: counters, paced: pacedWriter{guest: guest}}
}

func (f *flow) Read(p []byte) (int, error) {
	size, err := f.guestConn.Read(p[:min(len(p), relayBufferSize)])
	if waitErr := f.await(f.of.gateway.sending, size); waitErr != nil {
		return 0, waitErr
	}
	f.counters.bytesOut.Add(int64(size))
	return size, err
}

func (f *flow) Write(p []byte) (written int, err error) {
	for piece := range slices.Chunk(p, relayBufferSize) {
		if err := f.await(f.of.gateway.receiving, len(piece)); err != nil {
			return written, err
		}
		f.counters.bytesIn.Add(int64(len(piece)))
		size, err := f.paced.Write(piece)
		if written += size; err != nil {
			return written, err
		}
	}
	return written, nil
}

// await returns when size bytes fit the sandbox's rate, which all its connections share.
func (f *flow) await(limiter *rate.Limiter, size int) error {
	g := f.of.gateway
	if perSecond := g.control.current().rate(g.network.bytesPerSecond); perSecond > 0 {
		if limiter.Limit() != rate.Limit(perSecond) {
			limiter.SetBurst(max(relayBufferSize, perSecond/10))
			limiter.SetLimit(rate.Limit(perSecond))
		}
		_ = limiter.WaitN(f.of.ctx, size) // it fails only when the connection has ended
	}
	return context.Cause(f.of.ctx)
}

// replayedFlow gives its opening again.
type replayedFlow struct {
	*flow
	all io.Reader
}

func (f *replayedFlow) Read(p []byte) (int, error) { return f.all.Read(p) }
