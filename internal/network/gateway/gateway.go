// Package gateway is a sandbox's only link to the world.
//
// The guest's one NIC ends in a user-space TCP/IP stack. The gateway answers
// the guest's DNS queries with stand-in addresses, judges each TCP connection
// against the sandbox's Policy and the server's address rules, and relays the
// ones it allows, once their first bytes name the host that was dialled. It
// opens TLS to the hosts that have secrets, or whose cookies are sealed in a jar
// that many gateways share, and to every host if the sandbox has write rules.
// The host reaches the guest over the same link.
//
// The guest is assumed to be hostile and to have root. All that it can start is bounded in limits.go.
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
	"cubby/internal/sys/syncx"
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
	deferred deferredFrames
	issuers  issuers.Cache

	sending, receiving *rate.Limiter

	lookupRate  *rate.Limiter
	queries     syncx.Semaphore
	dnsStreams  syncx.Semaphore
	dials       syncx.Semaphore
	connections syncx.Semaphore
	requests    syncx.Semaphore
	decoders    syncx.Semaphore

	// ctx ends with the gateway's traffic; its cause says why.
	ctx    context.Context
	cancel context.CancelCauseFunc
	// drainLock guards draining, so that no work is added once shutDown waits for the work.
	drainLock sync.Mutex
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
		queries:     syncx.NewSemaphore(n.limits.queries),
		dnsStreams:  syncx.NewSemaphore(n.limits.dnsStreams),
		dials:       syncx.NewSemaphore(n.limits.dials),
		connections: syncx.NewSemaphore(n.limits.connections),
		requests:    syncx.NewSemaphore(n.limits.requests),
		decoders:    syncx.NewSemaphore(n.limits.largeDecoders),
		stopped:     make(chan struct{}),
	}
	_, g.deferred.active = rules.(Held)
	var err error
	g.stack, err = newStack(g.link)
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	g.ctx, g.cancel = context.WithCancelCause(context.Background())
	// The forwarder drops SYNs silently at its own bound. So that bound lies above
	// the gateway's limits, which answer with a reset and log a reason.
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

// Close resets every connection, closes the link, and waits for the gateway's goroutines.
// A request that holds a jar's lock first waits for its reply, or for the lock's time limit.
// Close may be called again.
func (g *Gateway) Close() error {
	g.cancel(errClosed)
	<-g.stopped
	return g.closeErr
}

// beginWork counts one piece of work, which must end with g.work.Done. It reports false if the gateway has ended.
func (g *Gateway) beginWork() bool {
	g.drainLock.Lock()
	defer g.drainLock.Unlock()
	if g.draining {
		return false
	}
	g.work.Add(1)
	return true
}

func (g *Gateway) shutDown() {
	defer close(g.stopped)
	g.drainLock.Lock()
	g.draining = true
	g.drainLock.Unlock()
	idle := make(chan struct{})
	go func() {
		defer close(idle)
		g.work.Wait()
	}()
	// Netstack's accept takes no context, and an accept may begin just after the endpoints were aborted. So repeat.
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
