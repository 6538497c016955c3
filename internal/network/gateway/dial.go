package gateway

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"time"

	"golang.org/x/time/rate"
)

const (
	maxAttempts = 6
	// attemptDelay is the head start that an address gets on the next, from RFC 8305.
	attemptDelay = 250 * time.Millisecond
)

// connect resolves a target, judges each address, and dials those very addresses, so that
// no second lookup can change where it goes. It uses only the policy's deny lists.
// If no address passes, the error is a refusal.
func (n *Network) connect(
	ctx context.Context, network string, to target, policy Policy, lookupRate *rate.Limiter,
) (*net.TCPConn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	addrs := []netip.Addr{plainAddress(to.addr)}
	if to.name != "" {
		var err error
		if addrs, err = n.resolver.lookUp(ctx, to.name, lookupRate); err != nil {
			return nil, err
		}
	}
	var passed []netip.AddrPort
	var denial string
	for _, addr := range addrs {
		if v := n.judgeAddress(addr, to.port, policy); v.allowed {
			passed = append(passed, netip.AddrPortFrom(addr, to.port))
		} else {
			denial = cmp.Or(denial, v.reason)
		}
	}
	if len(passed) == 0 {
		return nil, refusal(denial)
	}
	dial := func(ctx context.Context, addr netip.AddrPort) (*net.TCPConn, error) {
		return new(net.Dialer).DialTCP(ctx, network, netip.AddrPort{}, addr)
	}
	return dialFirst(ctx, passed[:min(len(passed), maxAttempts)], dial)
}

func (n *Network) judgeAddress(addr netip.Addr, port uint16, policy Policy) verdict {
	return policy.judgeByDenyList(target{addr: addr, port: port}).and(n.rules.judge(addr, port))
}

type dialFunc func(context.Context, netip.AddrPort) (*net.TCPConn, error)

// dialFirst returns the first connection made. Each attempt starts when the previous attempt
// has failed or had its head start. All attempts have ended when it returns.
func dialFirst(ctx context.Context, addrs []netip.AddrPort, dial dialFunc) (*net.TCPConn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type outcome struct {
		conn *net.TCPConn
		err  error
	}
	outcomes := make(chan outcome)
	var winner *net.TCPConn
	var firstErr error
	for running := 0; running > 0 || len(addrs) > 0; {
		var headStart <-chan time.Time
		if len(addrs) > 0 {
			go func(addr netip.AddrPort) {
				conn, err := dial(ctx, addr)
				outcomes <- outcome{conn, err}
			}(addrs[0])
			addrs = addrs[1:]
			running++
			headStart = time.After(attemptDelay)
		}
		select {
		case <-headStart:
		case ended := <-outcomes:
			running--
			switch {
			case ended.err != nil:
				firstErr = cmp.Or(firstErr, ended.err)
			case winner == nil:
				winner = ended.conn
				addrs = nil
				cancel()
			default:
				resetSite(ended.conn)
			}
		}
	}
	if winner != nil {
		return winner, nil
	}
	// The outer error spells out the address, which may be internal.
	if failed, ok := errors.AsType[*net.OpError](firstErr); ok {
		return nil, failed.Err
	}
	return nil, firstErr
}
