package demoshop

import (
	"errors"
	"net"
	"net/netip"
	"strings"
	"sync"

	"github.com/miekg/dns"
)

// resolver answers for the names that it was given, and never asks another resolver.
type resolver struct {
	addr    netip.AddrPort
	servers []*dns.Server
	lookups history[string]

	mu    sync.Mutex
	hosts map[string]netip.Addr
}

// DNSAddr is where the resolver listens, on both UDP and TCP.
func (s *Shop) DNSAddr() netip.AddrPort { return s.resolver.addr }

// Lookups returns the last thousand names that the resolver was asked, known or
// not, oldest first, in lower case and without the final dot.
func (s *Shop) Lookups() []string { return s.resolver.lookups.all() }

// AddHost makes name resolve to addr, in place of any earlier address. A name under
// .example that leads to 127.0.0.1 is also served, with a page that holds just the name.
func (s *Shop) AddHost(name string, addr netip.Addr) {
	s.resolver.mu.Lock()
	defer s.resolver.mu.Unlock()
	s.resolver.hosts[canonicalName(name)] = addr
}

func canonicalName(name string) string { return strings.ToLower(strings.TrimSuffix(name, ".")) }

func startResolver(port uint16) (*resolver, error) {
	packets, streams, err := listenOnBoth(port)
	// A port that is free for UDP may be taken for TCP.
	for retries := 20; err != nil && port == 0 && retries > 0; retries-- {
		packets, streams, err = listenOnBoth(port)
	}
	if err != nil {
		return nil, err
	}
	r := &resolver{addr: packets.LocalAddr().(*net.UDPAddr).AddrPort(), hosts: map[string]netip.Addr{}}
	for _, server := range []*dns.Server{{PacketConn: packets}, {Listener: streams}} {
		started := make(chan error, 2)
		server.Handler = r
		server.NotifyStartedFunc = func() { started <- nil }
		go func() { started <- server.ActivateAndServe() }()
		if err := <-started; err != nil {
			return nil, errors.Join(err, r.close(), packets.Close(), streams.Close())
		}
		r.servers = append(r.servers, server)
	}
	return r, nil
}

func listenOnBoth(port uint16) (net.PacketConn, net.Listener, error) {
	packets, err := net.ListenPacket("udp", netip.AddrPortFrom(loopback, port).String())
	if err != nil {
		return nil, nil, err
	}
	streams, err := net.Listen("tcp", packets.LocalAddr().String())
	if err != nil {
		return nil, nil, errors.Join(err, packets.Close())
	}
	return packets, streams, nil
}

func (r *resolver) address(name string) netip.Addr {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.hosts[name]
}

func (r *resolver) knows(name string) bool { return r.address(name).IsValid() }

// ServeDNS gives answers no time to live, so that AddHost takes effect at once.
func (r *resolver) ServeDNS(w dns.ResponseWriter, query *dns.Msg) {
	answer := new(dns.Msg).SetReply(query)
	answer.Authoritative, answer.RecursionAvailable = true, true
	for _, question := range query.Question {
		name := canonicalName(question.Name)
		r.lookups.add(name)
		header := dns.RR_Header{Name: question.Name, Rrtype: question.Qtype, Class: dns.ClassINET}
		switch addr := r.address(name); {
		case !addr.IsValid():
			answer.Rcode = dns.RcodeNameError
		case question.Qtype == dns.TypeA && addr.Is4():
			answer.Answer = append(answer.Answer, &dns.A{Hdr: header, A: addr.AsSlice()})
		case question.Qtype == dns.TypeAAAA && addr.Is6():
			answer.Answer = append(answer.Answer, &dns.AAAA{Hdr: header, AAAA: addr.AsSlice()})
		}
	}
	_ = w.WriteMsg(answer) // a client that misses it asks again
}

func (r *resolver) close() (err error) {
	for _, server := range r.servers {
		err = errors.Join(err, server.Shutdown())
	}
	return err
}
