package gateway

import (
	"context"
	"errors"
	"io"
	"time"

	"golang.org/x/time/rate"
)

// flow is the guest's end of a connection to a site. It counts bytes, applies the rate limit,
// and passes nothing once the connection has been cut.
type flow struct {
	*guestConn
	conn     *connection
	counters *record
	paced    pacedWriter
}

func (c *connection) newFlow(guest *guestConn, counters *record) *flow {
	return &flow{guestConn: guest, conn: c, counters: counters, paced: pacedWriter{guest: guest}}
}

func (f *flow) Read(p []byte) (int, error) {
	size, err := f.guestConn.Read(p[:min(len(p), f.pieceSize())])
	if errors.Is(err, io.EOF) {
		f.probeWhenIdle()
	}
	if waitErr := f.throttle(f.conn.gateway.sending, size, nil); waitErr != nil {
		return 0, waitErr
	}
	f.counters.bytesOut.Add(int64(size))
	return size, err
}

func (f *flow) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		piece := p[written:min(len(p), written+f.pieceSize())]
		if err := f.throttle(f.conn.gateway.receiving, len(piece), f.ended); err != nil {
			return written, err
		}
		f.counters.bytesIn.Add(int64(len(piece)))
		var size int
		size, err = f.paced.Write(piece)
		written += size
	}
	return written, err
}

// pieceSize is how many bytes to move at once. A rate-limited stream moves in even pieces, ten times a second.
func (f *flow) pieceSize() int {
	g := f.conn.gateway
	if perSecond := g.control.current().rate(g.network.bytesPerSecond); perSecond > 0 {
		return min(max(perSecond/10, shortWriteSize), relayBufferSize)
	}
	return relayBufferSize
}

// throttle waits until size bytes fit the sandbox's rate limit, which all its connections share, or until
// giveUp is closed. It returns an error if the connection has ended.
func (f *flow) throttle(limiter *rate.Limiter, size int, giveUp <-chan struct{}) error {
	g, ctx := f.conn.gateway, f.conn.ctx
	for {
		policy := g.control.policy.Load()
		perSecond := policy.rate(g.network.bytesPerSecond)
		if perSecond == 0 {
			return context.Cause(ctx)
		}
		if limiter.Limit() != rate.Limit(perSecond) {
			limiter.SetBurst(max(relayBufferSize, perSecond/10))
			limiter.SetLimit(rate.Limit(perSecond))
		}
		reservation := limiter.ReserveN(time.Now(), size)
		if reservation.Delay() == 0 {
			return context.Cause(ctx)
		}
		select {
		case <-time.After(reservation.Delay()):
		case <-giveUp:
		case <-ctx.Done():
		case <-policy.replaced:
			reservation.Cancel()
			continue // at the new policy's rate
		}
		return context.Cause(ctx)
	}
}

// replayedFlow is a flow whose reads start again from the opening, which has already been consumed.
type replayedFlow struct {
	*flow
	all io.Reader
}

func (f *replayedFlow) Read(p []byte) (int, error) { return f.all.Read(p) }
