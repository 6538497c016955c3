package gateway

import (
	"time"

	"golang.org/x/time/rate"
)

// limits bound what one guest can start. DialGuest counts against none of them.
type limits struct {
	connections      int // open or being dialled
	dials            int
	queries          int // DNS over UDP, being answered
	dnsStreams       int // DNS over TCP
	lookupsPerSecond rate.Limit
	lookupBurst      int
	names            int
	requests         int // HTTP requests that the gateway reads, WebSockets too
	largeDecoders    int // of br and zstd, in replies that are searched
	// issuerPort is the only port from which a missing certificate is fetched.
	issuerPort uint16
	// webOnlyPorts carry, under an allow list, nothing that is not TLS or HTTP.
	webOnlyPorts []uint16
}

// Chromium keeps at most 256 sockets for HTTP and as many for WebSockets.
var defaultLimits = limits{
	connections:      1024,
	dials:            512,
	queries:          512,
	dnsStreams:       32,
	lookupsPerSecond: 100,
	lookupBurst:      1000,
	names:            8192,
	requests:         1024,
	largeDecoders:    128,
	issuerPort:       plainWebPort,
	webOnlyPorts:     webPorts,
}

// Netstack offers half of a receive buffer as its window, and a window of
// fewer than two full segments makes the guest stop and wait.
const (
	egressReceiveBuffer = 256 << 10
	egressSendBuffer    = 128 << 10
	hostReceiveBuffer   = 1 << 20
	hostSendBuffer      = 512 << 10
)

const (
	dialTimeout   = 30 * time.Second
	lookupTimeout = 8 * time.Second
	// proxiedLookupTimeout is short, since a resolver behind a proxy may never answer for outside names.
	proxiedLookupTimeout = 3 * time.Second
	// openingTimeout is how long a guest has to finish its ClientHello or its request's first line.
	openingTimeout = time.Minute
	// lookupDelay is how long a lookup may wait for the rate limit.
	lookupDelay = 2 * time.Second
	// lingerTimeout is how long a closed connection waits for the guest to finish with it.
	lingerTimeout = time.Minute
)
