package gateway

import (
	"fmt"
	"time"

	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/header"
	"gvisor.dev/gvisor/pkg/tcpip/network/ipv4"
	"gvisor.dev/gvisor/pkg/tcpip/stack"
	"gvisor.dev/gvisor/pkg/tcpip/transport/tcp"

	"cubby/internal/guest/proto/wire"
)

const nicID tcpip.NICID = 1

// newStack returns a TCP stack that answers for every address.
func newStack(nic stack.LinkEndpoint) (*stack.Stack, error) {
	// Loopback destinations get a verdict like any other, not a line in netstack's own log.
	ip := ipv4.NewProtocolWithOptions(ipv4.Options{AllowExternalLoopbackTraffic: true})
	s := stack.New(stack.Options{
		NetworkProtocols:   []stack.NetworkProtocolFactory{ip},
		TransportProtocols: []stack.TransportProtocolFactory{tcp.NewProtocol},
	})
	if err := configureStack(s, nic); err != nil {
		s.Destroy()
		return nil, fmt.Errorf("set up the gateway's network stack: %s", err)
	}
	return s, nil
}

func configureStack(s *stack.Stack, nic stack.LinkEndpoint) tcpip.Error {
	if err := tuneTCP(s); err != nil {
		return err
	}
	if err := s.CreateNIC(nicID, nic); err != nil {
		return err
	}
	own := tcpip.ProtocolAddress{
		Protocol:          ipv4.ProtocolNumber,
		AddressWithPrefix: tcpip.AddrFrom4(wire.GatewayIP).WithPrefix(),
	}
	if err := s.AddProtocolAddress(nicID, own, stack.AddressProperties{}); err != nil {
		return err
	}
	if err := s.SetPromiscuousMode(nicID, true); err != nil {
		return err
	}
	if err := s.SetSpoofing(nicID, true); err != nil {
		return err
	}
	s.SetRouteTable([]tcpip.Route{{Destination: header.IPv4EmptySubnet, NIC: nicID}})
	return nil
}

func tuneTCP(s *stack.Stack) tcpip.Error {
	for _, option := range []tcpip.SettableTransportProtocolOption{
		new(tcpip.TCPSACKEnabled(true)),
		// RACK takes a late acknowledgement for a loss, and an emulated guest is often late.
		new(tcpip.TCPRecovery(0)),
		new(tcpip.TCPModerateReceiveBufferOption(false)),
		&tcpip.TCPReceiveBufferSizeRangeOption{Min: tcp.MinBufferSize, Default: hostReceiveBuffer, Max: hostReceiveBuffer},
		&tcpip.TCPSendBufferSizeRangeOption{Min: tcp.MinBufferSize, Default: hostSendBuffer, Max: hostSendBuffer},
		// No stray segment outlives its connection on this link, and a guest could heap up waiting endpoints.
		new(tcpip.TCPTimeWaitTimeoutOption(100 * time.Millisecond)),
	} {
		if err := s.SetTransportProtocolOption(tcp.ProtocolNumber, option); err != nil {
			return err
		}
	}
	return nil
}
