package fake

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"sync"

	"cubby/internal/core"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/machine"
	"cubby/internal/machine/instance"
	"cubby/internal/network/gateway"
)

// Attach is the instance.Launcher.Attach for this driver. Its gateway reaches the agent, and carries nothing else.
func Attach(m machine.Machine, _ gateway.Rules) instance.Gateway {
	g := &pipeGateway{machine: m.(*Machine)}
	g.ctx, g.cancel = context.WithCancel(g.machine.ctx)
	return g
}

type pipeGateway struct {
	machine *Machine
	// ctx ends when the gateway is closed or the machine stops. All connections end with it.
	ctx    context.Context
	cancel context.CancelFunc
}

func (g *pipeGateway) DialGuest(ctx context.Context, port uint16) (net.Conn, error) {
	if port != wire.AgentPort {
		return nil, fmt.Errorf("nothing listens on port %d of a fake guest", port)
	}
	if g.ctx.Err() != nil {
		return nil, net.ErrClosed
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	unwatch := context.AfterFunc(g.ctx, cancel)
	defer unwatch()
	if err := g.machine.awaitRunning(ctx); err != nil {
		return nil, err
	}
	serverEnd, guestEnd := net.Pipe()
	go g.machine.serve(newSocket(g.ctx, g.machine, guestEnd))
	return serverEnd, nil
}

func (g *pipeGateway) Contacts() []string { return g.machine.Guest().Contacts }

// ResetUnknown, LetOut and Log have nothing to do, since a fake guest makes no connections.
func (g *pipeGateway) ResetUnknown([]wire.Connection) {}
func (g *pipeGateway) LetOut()                        {}
func (g *pipeGateway) Log() []core.Egress             { return nil }

func (g *pipeGateway) Close() error {
	g.cancel()
	return nil
}

// socket is the guest's end of a connection. Like a TCP socket and unlike a pipe, it buffers both directions.
// It sends nothing while the guest is paused or hung.
type socket struct {
	// ctx ends when the server hangs up, or the link is lost.
	ctx     context.Context
	in, out *buffer
}

func newSocket(ctx context.Context, m *Machine, pipe net.Conn) *socket {
	ctx, cancel := context.WithCancel(ctx)
	context.AfterFunc(ctx, func() { _ = pipe.Close() }) // a pipe's Close cannot fail
	s := &socket{ctx: ctx, in: newBuffer(ctx), out: newBuffer(ctx)}
	go func() {
		defer cancel()
		relay(pipe.Read, s.in.Write)
	}()
	go relay(s.out.Read, func(data []byte) (int, error) {
		if err := m.awaitRunning(ctx); err != nil {
			return 0, err
		}
		return pipe.Write(data)
	})
	return s
}

func (s *socket) Read(data []byte) (int, error)  { return s.in.Read(data) }
func (s *socket) Write(data []byte) (int, error) { return s.out.Write(data) }

// relay copies until either side fails.
func relay(read, write func([]byte) (int, error)) {
	chunk := make([]byte, 4096)
	for {
		size, err := read(chunk)
		if err != nil {
			return
		}
		if _, err := write(chunk[:size]); err != nil {
			return
		}
	}
}

// buffer is a queue of bytes with no bound, for one reader. It fails once its context has ended.
type buffer struct {
	ctx     context.Context
	written chan struct{}
	mu      sync.Mutex
	data    bytes.Buffer
}

func newBuffer(ctx context.Context) *buffer {
	return &buffer{ctx: ctx, written: make(chan struct{}, 1)}
}

func (b *buffer) Write(data []byte) (int, error) {
	if b.ctx.Err() != nil {
		return 0, net.ErrClosed
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	select {
	case b.written <- struct{}{}:
	default:
	}
	return b.data.Write(data)
}

func (b *buffer) Read(data []byte) (int, error) {
	for {
		b.mu.Lock()
		size := copy(data, b.data.Next(len(data)))
		b.mu.Unlock()
		if size > 0 || len(data) == 0 {
			return size, nil
		}
		select {
		case <-b.written:
		case <-b.ctx.Done():
			return 0, net.ErrClosed
		}
	}
}
