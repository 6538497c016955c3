package gateway

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"
)

const (
	exchangeTimeout = 2 * time.Second
	// secondFamilyWait is how long to wait for the second address family: some resolvers never answer AAAA.
	secondFamilyWait = 250 * time.Millisecond
)

// hostResolver resolves names as the host would.
type hostResolver struct{ *net.Resolver }

func (h hostResolver) ask(ctx context.Context, name string) (answer, error) {
	// The final dot keeps the host's search domains off the name. With it, a
	// single label such as localhost would not be found in /etc/hosts.
	if strings.Contains(name, ".") {
		name += "."
	}
	addrs, err := h.LookupNetIP(ctx, "ip", name)
	if failure, ok := errors.AsType[*net.DNSError](err); ok && failure.IsNotFound {
		err = nil
	}
	return answer{addrs: addrs, ttl: defaultCacheTime}, err
}

// nameServers are the recursive resolvers that the operator named.
type nameServers []netip.AddrPort

func (s nameServers) ask(ctx context.Context, name string) (answer, error) {
	if name == "localhost" { // RFC 6761: resolvers need not know it.
		return answer{addrs: []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}}, nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type outcome struct {
		answer
		err error
	}
	outcomes := make(chan outcome)
	for _, recordType := range []uint16{dns.TypeA, dns.TypeAAAA} {
		go func() {
			found, err := s.askForType(ctx, name, recordType)
			outcomes <- outcome{found, err}
		}()
	}
	first := <-outcomes
	if len(first.addrs) > 0 {
		defer time.AfterFunc(secondFamilyWait, cancel).Stop()
	}
	second := <-outcomes
	switch {
	case len(first.addrs) > 0 && len(second.addrs) > 0:
		return answer{slices.Concat(first.addrs, second.addrs), min(first.ttl, second.ttl)}, nil
	case len(first.addrs) > 0:
		return first.answer, nil
	case len(second.addrs) > 0:
		return second.answer, nil
	}
	return answer{ttl: defaultCacheTime}, errors.Join(first.err, second.err)
}

// askForType tries each server twice, because a datagram can be lost.
func (s nameServers) askForType(ctx context.Context, name string, recordType uint16) (answer, error) {
	query := new(dns.Msg).SetQuestion(name+".", recordType)
	var err error
	for _, server := range slices.Concat(s, s) {
		var reply *dns.Msg
		reply, err = exchange(ctx, "udp", server, query)
		if reply != nil && reply.Truncated {
			reply, err = exchange(ctx, "tcp", server, query)
		}
		if err != nil {
			continue
		}
		if reply.Rcode == dns.RcodeSuccess || reply.Rcode == dns.RcodeNameError {
			return addressesIn(reply), nil
		}
		err = fmt.Errorf("%s answered %s", server, dns.RcodeToString[reply.Rcode])
	}
	return answer{}, err
}

func exchange(ctx context.Context, network string, server netip.AddrPort, query *dns.Msg) (*dns.Msg, error) {
	ctx, cancel := context.WithTimeout(ctx, exchangeTimeout)
	defer cancel()
	client := dns.Client{Net: network, UDPSize: dns.DefaultMsgSize}
	conn, err := client.DialContext(ctx, server.String())
	if err != nil {
		return nil, err
	}
	hangUp := func() { _ = conn.Close() } // The reply, or the lack of one, is all that matters.
	defer hangUp()
	// The client honours a context's deadline, but not its cancellation.
	defer context.AfterFunc(ctx, hangUp)()
	reply, _, err := client.ExchangeWithConnContext(ctx, query, conn)
	return reply, err
}

// addressesIn returns a reply's addresses. It need not follow aliases: each address is judged before it is dialled.
func addressesIn(reply *dns.Msg) answer {
	found := answer{ttl: maxCacheTime}
	for _, resource := range reply.Answer {
		var ip net.IP
		switch resource := resource.(type) {
		case *dns.A:
			ip = resource.A
		case *dns.AAAA:
			ip = resource.AAAA
		}
		if addr, ok := netip.AddrFromSlice(ip); ok {
			found.addrs = append(found.addrs, addr)
		}
		found.ttl = min(found.ttl, time.Duration(resource.Header().Ttl)*time.Second)
	}
	return found
}
