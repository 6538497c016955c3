package gateway

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"slices"

	"cubby/internal/network/gateway/web"
	"cubby/internal/sys/seal"
)

// Config holds the operator's settings, which apply to every sandbox.
type Config struct {
	// DNS lists the resolvers to ask. Empty means the host's: /etc/hosts and /etc/resolv.conf.
	DNS []netip.AddrPort
	// AllowPrivate lists the private, loopback and link-local ranges that may be reached.
	AllowPrivate []netip.Prefix
	// OwnPorts are never reachable on any address of this host, even inside AllowPrivate.
	OwnPorts []uint16
	// BytesPerSecond, unless zero, bounds each direction of a sandbox's traffic with sites.
	BytesPerSecond int
	// Trust is for the hosts that have secrets. Without it no TLS is opened, and no secret used.
	Trust web.Trust
	// Connected, unless nil, is called for each frame from a guest. While it returns false, the frames are dropped.
	Connected func() bool
	// Key encrypts the files in which gateways keep the names that their guests have used.
	Key seal.Key
	// Logger defaults to slog.Default.
	Logger *slog.Logger
}

// Network is what the gateways of one server share. It runs nothing by itself, so it needs no closing.
type Network struct {
	resolver       *resolver
	rules          addressRules
	limits         limits
	logger         *slog.Logger
	trust          web.Trust
	key            seal.Key
	bytesPerSecond int
	connected      func() bool
}

// NewNetwork checks config and returns the server's Network.
func NewNetwork(config Config) (*Network, error) {
	for _, server := range config.DNS {
		if !server.IsValid() || server.Port() == 0 {
			return nil, fmt.Errorf("--dns %s: give an address and a port, as in 127.0.0.53:53", server)
		}
	}
	rules := addressRules{ownPorts: slices.Clone(config.OwnPorts), ownAddresses: new(interfaceAddresses).list}
	for _, prefix := range config.AllowPrivate {
		if !prefix.IsValid() {
			return nil, fmt.Errorf("--allow-private %s: give a range, as in 10.1.0.0/16", prefix)
		}
		rules.allowPrivate = append(rules.allowPrivate, unmapPrefix(prefix))
	}
	source := hostResolver{&net.Resolver{PreferGo: true}}.ask
	if len(config.DNS) > 0 {
		source = nameServers(slices.Clone(config.DNS)).ask
	}
	return &Network{
		resolver:       newResolver(source),
		rules:          rules,
		limits:         defaultLimits,
		trust:          config.Trust,
		key:            config.Key,
		bytesPerSecond: config.BytesPerSecond,
		connected:      config.Connected,
		logger:         cmp.Or(config.Logger, slog.Default()),
	}, nil
}

// DialContext makes a TCP connection on a tenant's behalf, under the address
// rules that apply to a sandbox with no allow list. It fits http.Transport.
func (n *Network) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := n.dialAddress(ctx, network, address)
	if err != nil {
		return nil, fmt.Errorf("cannot connect to %s: %w", address, err)
	}
	return conn, nil
}

func (n *Network) dialAddress(ctx context.Context, network, address string) (*net.TCPConn, error) {
	if !slices.Contains([]string{"tcp", "tcp4", "tcp6"}, network) {
		return nil, net.UnknownNetworkError(network)
	}
	host, portText, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	port, err := parsePort(portText)
	if err != nil {
		return nil, err
	}
	to := targetOf(host, port)
	if !to.addr.IsValid() {
		to.name, err = canonicalName(host)
		if err != nil {
			return nil, err
		}
	}
	return n.connect(ctx, network, to, Policy{}, nil)
}
