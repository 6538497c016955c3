package gateway

import (
	"errors"
	"net/netip"
	"strings"
	"time"

	"github.com/miekg/dns"
)

const (
	dnsPort = 53
	// standInTTL is in seconds. It is short, because another query costs the guest next to nothing.
	standInTTL = 10
	// maxQuerySize leaves room for the longest name, with padding.
	maxQuerySize = 1232

	dnsStreamTimeout    = 15 * time.Second
	maxQueriesPerStream = 128
)

// serveDNSDatagram answers in the background, because a lookup can be slow.
func (g *Gateway) serveDNSDatagram(guestPort uint16, query []byte) {
	release, ok := g.queries.TryAcquire()
	if !ok {
		g.log.addUnlessRecent(target{addr: gatewayAddr, port: dnsPort}, deny("too many DNS queries at once"))
		return
	}
	if !g.beginWork() {
		release()
		return
	}
	go func() {
		defer g.work.Done()
		defer release()
		if reply := g.answer(query); reply != nil {
			g.link.send(dnsReplyPacket(guestPort, reply))
		}
	}()
}

func (g *Gateway) serveDNSStream(conn *guestConn) {
	defer conn.finish()
	stream := dns.Conn{Conn: conn}
	query := make([]byte, maxQuerySize)
	for range maxQueriesPerStream {
		if conn.SetDeadline(time.Now().Add(dnsStreamTimeout)) != nil {
			return
		}
		size, err := stream.Read(query)
		if err != nil {
			return
		}
		reply := g.answer(query[:size])
		if reply == nil {
			return
		}
		if _, err := stream.Write(reply); err != nil {
			return
		}
	}
}

// answer returns the reply to a DNS message, or nil if the message is not a query.
// No byte of the message is passed on: the resolver gets a new query, with only the name.
func (g *Gateway) answer(message []byte) []byte {
	var query dns.Msg
	if query.Unpack(message) != nil || query.Response {
		return nil
	}
	reply := new(dns.Msg).SetReply(&query)
	reply.RecursionAvailable, reply.Compress = true, true
	switch {
	case query.Opcode != dns.OpcodeQuery:
		reply.Rcode = dns.RcodeNotImplemented
	case len(query.Question) != 1:
		reply.Rcode = dns.RcodeFormatError
	default:
		reply.Answer, reply.Rcode = g.answerQuestion(query.Question[0])
	}
	packed, err := reply.Pack()
	if err != nil {
		return nil
	}
	return packed
}

// answerQuestion returns the records and the response code for a question.
// It says that a denied name does not exist, because clients retry on any other failure.
func (g *Gateway) answerQuestion(question dns.Question) ([]dns.RR, int) {
	name := strings.ToLower(strings.TrimSuffix(question.Name, "."))
	policy := g.control.current()
	v := deny("not a host name")
	if isHostName(name) {
		v = policy.judgeLookup(name)
	}
	asked := target{name: name[:min(len(name), maxNameLength)]}
	if !v.allowed {
		g.log.addUnlessRecent(asked, v) // clients ask for several types at once
		return nil, dns.RcodeNameError
	}
	if question.Qtype != dns.TypeA || question.Qclass != dns.ClassINET {
		return nil, dns.RcodeSuccess
	}
	var err error
	// A proxy may know a name that the server's resolver does not.
	var addrs []netip.Addr
	if !policy.proxy.isSet() {
		addrs, err = g.network.resolver.lookUp(g.ctx, name, g.lookupRate)
	}
	// A guest that may ask for any name could otherwise list the names of the operator's own network.
	if denial, isHidden := g.network.rules.refuseAll(addrs); isHidden && policy.allowsAnyName() {
		g.log.addUnlessRecent(asked, denial)
		return nil, dns.RcodeNameError
	}
	g.log.add(asked, v.after(err))
	switch {
	case errors.Is(err, errNoSuchHost):
		return nil, dns.RcodeNameError
	case err != nil:
		return nil, dns.RcodeServerFailure
	}
	return []dns.RR{addressRecord(question.Name, g.names.addressOf(name))}, dns.RcodeSuccess
}

func addressRecord(owner string, addr netip.Addr) dns.RR {
	return &dns.A{
		Hdr: dns.RR_Header{Name: owner, Rrtype: dns.TypeA, Class: dns.ClassINET, Ttl: standInTTL},
		A:   addr.AsSlice(),
	}
}
