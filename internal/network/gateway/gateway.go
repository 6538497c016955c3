// Package gateway is a sandbox's only link to the world.
//
// The guest's one NIC ends in a user-space TCP/IP stack. The gateway answers
// the guest's DNS queries with stand-in addresses, judges each TCP connection
// against the sandbox's Policy and the server's address rules, and relays the
// ones it allows, once their first bytes name the host that was dialled. It
// opens TLS only to the hosts that have secrets, or whose cookies are sealed in a
// jar that many gateways share. The host reaches the guest over the same link.
//
// The guest is hostile and root: all that it can start is bounded in limits.go.
package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"gvisor.dev/gvisor/pkg/tcpip/stack"
	"gvisor.dev/gvisor/pkg/tcpip/transport/tcp"

	"cubby/internal/core"
	"cubby/internal/network/gateway/issuers"
)

var errClosed = fmt.Errorf("the sandbox's gateway is closed: %w", net.ErrClosed)

// Gateway carries the traffic of one sandbox.
type Gateway struct {
	network  *Network
	control  *Control
	link     *link
	stack    *stack.Stack
	names    *nameTable
	contacts *contacts
	log      *Log
	waiting  waitingRoom
	issuers  issuers.Cache

	sending, receiving *rate.Limiter

	lookupRate  *rate.Limiter
	queries     slots
	dnsStreams  slots
	dials       slots
	connections slots
	requests    slots
	decoders    slots

	// ctx ends with the gateway's traffic; its cause says why.
	ctx    context.Context
	cancel context.CancelCauseFunc
	// admission keeps work from being added once shutDown waits for it.
	admission sync.Mutex
	draining  bool
	work      sync.WaitGroup
	stopped   chan struct{}
	closeErr  error
}

// Attach starts a gateway on conn, which carries one Ethernet frame per Read
// and Write, and whose Close should interrupt both. The gateway owns conn from
// here on, even if Attach fails. It keeps NamesFile and ContactsFile in stateDir,
// or nothing on disk if that is empty.
func (n *Network) Attach(conn io.ReadWriteCloser, rules Rules, stateDir string) (*Gateway, error) {
	n.SealStateFiles(stateDir)
	control := rules.control()
	g := &Gateway{
		network:     n,
		control:     control,
		link:        newLink(conn),
		names:       newNameTable(stateDir, n.key, n.limits.names, n.logger),
		contacts:    newContacts(stateDir, n.key),
		log:         control.log,
		sending:     rate.NewLimiter(rate.Inf, 0),
		receiving:   rate.NewLimiter(rate.Inf, 0),
		lookupRate:  rate.NewLimiter(n.limits.lookupsPerSecond, n.limits.lookupBurst),
		queries:     make(slots, n.limits.queries),
		dnsStreams:  make(slots, n.limits.dnsStreams),
		dials:       make(slots, n.limits.dials),
		connections: make(slots, n.limits.connections),
		requests:    make(slots, n.limits.requests),
		decoders:    make(slots, n.limits.largeDecoders),
		stopped:     make(chan struct{}),
	}
	_, g.waiting.closed = rules.(Held)
	var err error
	if g.stack, err = newStack(g.link); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	g.ctx, g.cancel = context.WithCancelCause(context.Background())
	// The forwarder drops SYNs silently at its own bound, so that lies above
	// ours, which answer with a reset and a reason.
	forwarder := tcp.NewForwarder(g.stack, egressReceiveBuffer, 2*n.limits.dials, g.handleSYN)
	g.stack.SetTransportProtocolHandler(tcp.ProtocolNumber, forwarder.HandlePacket)
	context.AfterFunc(g.ctx, g.shutDown)
	g.link.start(g.receive, func(err error) {
		g.cancel(fmt.Errorf("the link to the guest failed: %w", err))
	})
	return g, nil
}

// Log returns the newest verdicts, oldest first. It still works after Close.
func (g *Gateway) Log() []core.Egress { return g.log.Entries() }

// Close resets every connection, closes the link, and waits for the gateway's
// goroutines. One that has a jar's turn first waits out its reply, or the turn.
// Close may be called again.
func (g *Gateway) Close() error {
	g.cancel(errClosed)
	<-g.stopped
	return g.closeErr
}

// admit counts one piece of work, which must end with g.work.Done, unless the gateway has ended.
func (g *Gateway) admit() bool {
	g.admission.Lock()
	defer g.admission.Unlock()
	if g.draining {
		return false
	}
	g.work.Add(1)
	return true
}

func (g *Gateway) shutDown() {
	defer close(g.stopped)
	g.admission.Lock()
	g.draining = true
	g.admission.Unlock()
	idle := make(chan struct{})
	go func() {
		defer close(idle)
		g.work.Wait()
	}()
	// Netstack's accept takes no context, and one may begin just after a sweep.
	for busy := true; busy; {
		for _, endpoint := range g.stack.RegisteredEndpoints() {
			endpoint.Abort()
		}
		select {
		case <-idle:
			busy = false
		case <-time.After(10 * time.Millisecond):
		}
	}
	g.stack.Destroy()
	g.closeErr = g.link.shutDown()
}
