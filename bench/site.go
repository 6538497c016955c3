package main

import (
	"bufio"
	"encoding/binary"
	"io"
	"net"
	"net/http"
	"strings"

	"github.com/miekg/dns"
)

// serveTraffic answers traffic.py until the listener is closed. The script notices whatever fails here.
func serveTraffic(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer conn.Close()
			from := bufio.NewReader(conn)
			switch readWork(from) {
			case "connect":
				_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok")
			case "download":
				_, err := io.WriteString(conn, "HTTP/1.1 200 OK\r\nContent-Length: 1099511627776\r\n\r\n")
				for zeros := make([]byte, 256<<10); err == nil; {
					_, err = conn.Write(zeros)
				}
			}
			for buffer, err := make([]byte, 64<<10), error(nil); err == nil; {
				_, err = from.Read(buffer)
			}
		}()
	}
}

func readWork(from *bufio.Reader) string {
	const recordHeader, handshake = 5, 22
	if header, err := from.Peek(recordHeader); err == nil && header[0] == handshake {
		_, _ = from.Discard(recordHeader + int(binary.BigEndian.Uint16(header[3:])))
		line, _ := from.ReadString('\n')
		return strings.TrimSpace(line)
	}
	request, err := http.ReadRequest(from)
	if err != nil {
		return ""
	}
	return strings.TrimPrefix(request.URL.Path, "/")
}

// serveNames says that every name is 127.0.0.1, for a minute as a real site would, until the socket is closed.
func serveNames(socket net.PacketConn) {
	_ = dns.ActivateAndServe(nil, socket, dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
		reply, question := new(dns.Msg).SetReply(query), query.Question[0]
		if question.Qtype == dns.TypeA {
			reply.Answer = []dns.RR{&dns.A{Hdr: dns.RR_Header{Name: question.Name, Rrtype: dns.TypeA, Class: dns.ClassINET, Ttl: 60}, A: net.IPv4(127, 0, 0, 1)}}
		}
		_ = w.WriteMsg(reply) // the gateway asks again
	}))
}
