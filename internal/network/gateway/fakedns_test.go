package gateway

import (
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/miekg/dns"
)

// fakeDNS is a resolver on loopback. Some first labels make it misbehave:
// broken fails, big is too long for UDP, and no-aaaa never answers AAAA.
type fakeDNS struct {
	addr netip.AddrPort

	mu    sync.Mutex
	hosts map[string][]string
	ttl   uint32
	asked []string // as in "A shop.example"
}

func startDNS(t testing.TB) *fakeDNS {
	f := &fakeDNS{hosts: map[string][]string{"shop.example": {"127.0.0.1"}}}
	var datagrams net.PacketConn
	var streams net.Listener
	eventually(t, "a port free for both UDP and TCP", func() bool {
		var err error
		streams = must(net.Listen("tcp", "127.0.0.1:0"))
		if datagrams, err = net.ListenPacket("udp", streams.Addr().String()); err != nil {
			hangUp(streams)
		}
		return err == nil
	})
	f.addr = netip.MustParseAddrPort(streams.Addr().String())
	for _, server := range []*dns.Server{{PacketConn: datagrams}, {Listener: streams}} {
		started, stopped := make(chan struct{}), make(chan error)
		server.Handler, server.NotifyStartedFunc = f, func() { close(started) }
		go func() { stopped <- server.ActivateAndServe() }()
		<-started
		t.Cleanup(func() {
			check(t, server.Shutdown())
			check(t, <-stopped)
		})
	}
	return f
}

// network returns a Network that asks only f.
func (f *fakeDNS) network(config Config) *Network {
	config.DNS = append(config.DNS, f.addr)
	config.Logger = slog.New(slog.DiscardHandler)
	return must(NewNetwork(config))
}

func (f *fakeDNS) set(name string, addrs ...string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.hosts[name] = addrs
}

func (f *fakeDNS) setTTL(seconds uint32) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.ttl = seconds
}

func (f *fakeDNS) questions() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Sorted(slices.Values(f.asked))
}

func (f *fakeDNS) ServeDNS(w dns.ResponseWriter, query *dns.Msg) {
	f.mu.Lock()
	defer f.mu.Unlock()
	question := query.Question[0]
	name := strings.TrimSuffix(question.Name, ".")
	f.asked = append(f.asked, dns.TypeToString[question.Qtype]+" "+name)
	reply := new(dns.Msg).SetReply(query)
	reply.RecursionAvailable = true
	addrs, exists := f.hosts[name]
	switch label, _, _ := strings.Cut(name, "."); {
	case label == "broken":
		reply.Rcode = dns.RcodeServerFailure
	case label == "big" && w.LocalAddr().Network() == "udp":
		reply.Truncated, addrs = true, nil
	case label == "no-aaaa" && question.Qtype == dns.TypeAAAA:
		return
	case !exists:
		reply.Rcode = dns.RcodeNameError
	}
	header := dns.RR_Header{Name: question.Name, Rrtype: question.Qtype, Class: dns.ClassINET, Ttl: f.ttl}
	for _, text := range addrs {
		switch addr := netip.MustParseAddr(text); {
		case addr.Is4() && question.Qtype == dns.TypeA:
			reply.Answer = append(reply.Answer, &dns.A{Hdr: header, A: addr.AsSlice()})
		case addr.Is6() && question.Qtype == dns.TypeAAAA:
			reply.Answer = append(reply.Answer, &dns.AAAA{Hdr: header, AAAA: addr.AsSlice()})
		}
	}
	_ = w.WriteMsg(reply) // The asker may have lost interest.
}
