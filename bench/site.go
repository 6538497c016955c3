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
		go answerTraffic(conn)
	}
}

func answerTraffic(conn net.Conn) {
	defer conn.Close()
	from := bufio.NewReader(conn)
	switch readWork(from) {
	case "connect":
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok") // the script notices a failure
	case "download":
		_, err := io.WriteString(conn, "HTTP/1.1 200 OK\r\nContent-Length: 1099511627776\r\n\r\n")
		zeros := make([]byte, 256<<10)
		for err == nil {
			_, err = conn.Write(zeros)
		}
	}
	// The buffer is larger than io.Discard's, so that this side does not limit an upload.
	buffer := make([]byte, 64<<10)
	for {
		if _, err := from.Read(buffer); err != nil {
			return
		}
	}
}

// readWork returns the kind of work that a connection asks for: the line after a TLS hello, or the path
// of an HTTP request. It returns "" if the connection breaks, which the script notices.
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
	// The error only says that the socket was closed.
	_ = dns.ActivateAndServe(nil, socket, dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
		reply := new(dns.Msg).SetReply(query)
		question := query.Question[0]
		if question.Qtype == dns.TypeA {
			header := dns.RR_Header{Name: question.Name, Rrtype: dns.TypeA, Class: dns.ClassINET, Ttl: 60}
			reply.Answer = []dns.RR{&dns.A{Hdr: header, A: net.IPv4(127, 0, 0, 1)}}
		}
		_ = w.WriteMsg(reply) // the gateway asks again
	}))
}
