package gateway

import (
	"bufio"
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	socks "golang.org/x/net/proxy"
	"golang.org/x/time/rate"
)

const maxTunnelReply = 32 << 10

var errProxyLogin = errors.New("the proxy refused its user name and password")

// route connects to a target, through the policy's proxy if it has one.
// With a proxy, it also returns the target's addresses, any of which the proxy may use.
func (n *Network) route(
	ctx context.Context, to target, policy Policy, lookupRate *rate.Limiter,
) (*net.TCPConn, []netip.Addr, error) {
	if !policy.proxy.isSet() {
		site, err := n.connect(ctx, "tcp", to, policy, lookupRate)
		return site, nil, err
	}
	addrs, err := n.checkForProxy(ctx, to, policy, lookupRate)
	if err != nil {
		return nil, nil, err
	}
	conn, err := n.connect(ctx, "tcp", policy.proxy.at, policy.outerOnly(), lookupRate)
	if refused, ok := errors.AsType[refusal](err); ok {
		return nil, nil, "the proxy: " + refused
	}
	if err != nil {
		return nil, nil, fmt.Errorf("the proxy: %w", err)
	}
	if !policy.proxy.takesWholeURLs(to) {
		if err := policy.proxy.tunnel(ctx, conn, to); err != nil {
			resetSite(conn)
			return nil, nil, err
		}
	}
	return conn, addrs, nil
}

// checkForProxy judges all of a name's addresses, since the proxy may use any. A company's
// resolver often knows no outside names, so a name that has no address here is left to the proxy.
func (n *Network) checkForProxy(
	ctx context.Context, to target, policy Policy, lookupRate *rate.Limiter,
) (addrs []netip.Addr, err error) {
	ctx, cancel := context.WithTimeout(ctx, proxiedLookupTimeout)
	defer cancel()
	switch {
	case to.name == "":
		addrs = []netip.Addr{plainAddress(to.addr)}
	case strings.HasSuffix("."+to.name, ".localhost"):
		addrs = []netip.Addr{netip.IPv6Loopback(), netip.AddrFrom4([4]byte{127, 0, 0, 1})}
	default:
		if addrs, err = n.resolver.lookUp(ctx, to.name, lookupRate); errors.Is(err, errLookupRate) {
			return nil, err
		}
	}
	if len(addrs) == 0 && slices.Contains(n.rules.ownPorts, to.port) && !slices.Contains(webPorts, to.port) {
		return nil, refusal(ownPortReason)
	}
	for _, addr := range addrs {
		if v := n.judgeAddress(addr, to.port, policy); !v.allowed {
			return nil, refusal(v.reason)
		}
	}
	return addrs, nil
}

// tunnel has the proxy connect conn to a target. Its errors never quote the proxy, which may repeat the login.
func (p Proxy) tunnel(ctx context.Context, conn *net.TCPConn, to target) error {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	inTime := context.AfterFunc(ctx, func() { resetSite(conn) })
	ask := p.askHTTP
	if p.scheme == socksScheme {
		ask = p.askSOCKS
	}
	err := ask(conn, to)
	if !inTime() {
		return errors.New("the proxy did not answer in time")
	}
	return err
}

func (p Proxy) askHTTP(conn net.Conn, to target) error {
	request := fmt.Sprintf("CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n", to.authority())
	if p.user != "" {
		request += "Proxy-Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(p.user+":"+p.password)) + "\r\n"
	}
	if _, err := io.WriteString(conn, request+"\r\n"); err != nil {
		return errors.New("the proxy hung up")
	}
	switch status, ok := readTunnelReply(conn); {
	case !ok:
		return errors.New("the proxy hung up, or does not speak HTTP")
	case status == http.StatusProxyAuthRequired || status == http.StatusUnauthorized:
		return errProxyLogin
	case status/100 != 2:
		return fmt.Errorf("the proxy answered %d %s", status, http.StatusText(status))
	}
	return nil
}

// readTunnelReply reads the reply to a CONNECT one byte at a time, because all that follows its header is the site's.
func readTunnelReply(from io.Reader) (status int, ok bool) {
	var head []byte
	next := make([]byte, 1)
	for !bytes.HasSuffix(head, []byte("\n\r\n")) && !bytes.HasSuffix(head, []byte("\n\n")) {
		if _, err := io.ReadFull(from, next); err != nil || len(head) == maxTunnelReply {
			return 0, false
		}
		head = append(head, next[0])
	}
	reply, err := http.ReadResponse(bufio.NewReader(bytes.NewReader(head)), &http.Request{Method: http.MethodConnect})
	if err != nil {
		return 0, false
	}
	return reply.StatusCode, true
}

func (p Proxy) askSOCKS(conn net.Conn, to target) error {
	var login *socks.Auth
	if p.user != "" {
		login = &socks.Auth{User: p.user, Password: p.password}
	}
	client, err := socks.SOCKS5("tcp", p.at.authority(), login, alreadyDialled{conn})
	if err != nil {
		return explainSOCKS(err)
	}
	if _, err := client.Dial("tcp", to.authority()); err != nil {
		return explainSOCKS(err)
	}
	return nil
}

func explainSOCKS(err error) error {
	// The outer errors spell out addresses, which may be internal.
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	if strings.Contains(err.Error(), "authentication") {
		return errProxyLogin
	}
	return fmt.Errorf("the proxy: %w", err)
}

type alreadyDialled struct{ conn net.Conn }

func (d alreadyDialled) Dial(string, string) (net.Conn, error) { return d.conn, nil }
