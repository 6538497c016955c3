package gateway

import (
	"context"
	"errors"
	"io"
	"time"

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
	size, err := f.guestConn.Read(p[:min(len(p), f.pieceSize())])
	if errors.Is(err, io.EOF) {
		f.probeWhenIdle()
	}
	if waitErr := f.await(f.of.gateway.sending, size, nil); waitErr != nil {
		return 0, waitErr
	}
	f.counters.bytesOut.Add(int64(size))
	return size, err
}

func (f *flow) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		piece := p[written:min(len(p), written+f.pieceSize())]
		if err := f.await(f.of.gateway.receiving, len(piece), f.ended); err != nil {
			return written, err
		}
		f.counters.bytesIn.Add(int64(len(piece)))
		var size int
		size, err = f.paced.Write(piece)
		written += size
	}
	return written, err
}

// pieceSize lets a slow stream come evenly, ten times a second.
func (f *flow) pieceSize() int {
	if perSecond := f.of.gateway.control.current().rate(f.of.gateway.network.bytesPerSecond); perSecond > 0 {
		return min(max(perSecond/10, shortWriteSize), relayBufferSize)
	}
	return relayBufferSize
}

// await returns when size bytes fit the sandbox's rate, which all its connections share, or when that has become pointless.
func (f *flow) await(limiter *rate.Limiter, size int, pointless <-chan struct{}) error {
	for g, waiting := f.of.gateway, true; waiting; {
		policy := g.control.policy.Load()
		perSecond := policy.rate(g.network.bytesPerSecond)
		if perSecond == 0 {
			break
		}
		if limiter.Limit() != rate.Limit(perSecond) {
			limiter.SetBurst(max(relayBufferSize, perSecond/10))
			limiter.SetLimit(rate.Limit(perSecond))
		}
		turn := limiter.ReserveN(time.Now(), size)
		if turn.Delay() == 0 {
			break
		}
		waiting = false
		select {
		case <-time.After(turn.Delay()):
		case <-pointless:
		case <-f.of.ctx.Done():
		case <-policy.replaced:
			turn.Cancel()
			waiting = true
		}
	}
	return context.Cause(f.of.ctx)
}

// replayedFlow gives its opening again.
type replayedFlow struct {
	*flow
	all io.Reader
}

func (f *replayedFlow) Read(p []byte) (int, error) { return f.all.Read(p) }
