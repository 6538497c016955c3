package main

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"cubby/e2e/fixture"
	"cubby/internal/core"
	"cubby/internal/machine"
	"cubby/internal/machine/agentclient"
	"cubby/internal/machine/instance"
	"cubby/internal/machine/qemu"
	"cubby/internal/network/gateway"
)

//go:embed traffic.py
var trafficScript []byte

// withUserNetwork is a wrapper of QEMU that gives each guest a second card, on QEMU's own user networking.
const withUserNetwork = `#!/bin/sh
case "$*" in *netdev=link*) set -- "$@" -netdev user,id=user,ipv6=off -device virtio-net-device,netdev=user ;; esac
exec '%s' "$@"
`

const (
	siteName = "shop.example"
	// userNetworkHost is where a guest on user networking finds QEMU's loopback.
	userNetworkHost = "10.0.2.2"
)

// benchNetwork has one guest reach the same site through each of its two cards alternately.
func benchNetwork(ctx context.Context, server *testbed, rounds int) (err error) {
	if os.Geteuid() != 0 {
		fmt.Println("\nSkipping the network: putting a site into QEMU's network namespace takes root")
		return nil
	}
	site, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer site.Close()
	go serveTraffic(site)
	_, port, _ := strings.Cut(site.Addr().String(), ":")
	return withTwoCards(ctx, server, port, func(guest *agentclient.Client) error {
		fmt.Println("\nA guest's traffic under an allow list, against QEMU's user networking (medians)")
		for _, protocol := range []string{"tls", "http"} {
			for _, load := range loads {
				err = errors.Join(err, load.compare(ctx, guest, port, protocol, rounds))
			}
		}
		return err
	})
}

// load is one kind of work that traffic.py does.
type load struct{ name, work, atOnce, unit string }

// loads use at most six connections, since a browser opens up to six to a host at once.
var loads = []load{
	{"download", "download", "1", "MiB/s"}, {"upload", "upload", "1", "MiB/s"},
	{"connections, one at a time", "connect", "1", "/s"}, {"connections, six at a time", "connect", "6", "/s"},
}

func (l load) compare(ctx context.Context, guest *agentclient.Client, port, protocol string, rounds int) error {
	var ours, theirs samples
	for range rounds {
		if err := l.measure(ctx, guest, siteName, port, protocol, &ours); err != nil {
			return err
		}
		if err := l.measure(ctx, guest, userNetworkHost, port, protocol, &theirs); err != nil {
			return err
		}
	}
	name := strings.ToUpper(protocol) + " " + l.name
	ratio := ours.median() / theirs.median()
	ours.print(name+": gateway", l.unit)
	theirs.print(name+": user networking", l.unit)
	return judge(name+": ratio", ratio, "at least 1", ratio >= 1)
}

func (l load) measure(
	ctx context.Context, guest *agentclient.Client, host, port, protocol string, into *samples,
) error {
	cmd := strings.Join([]string{"python3 -", host, port, protocol, l.work, l.atOnce}, " ")
	printed, err := runInGuest(ctx, guest, cmd, trafficScript)
	if err != nil {
		return err
	}
	return into.addPrinted(printed)
}

// newTwoCardDriver returns a QEMU driver that runs withUserNetwork, which it writes into folder.
func newTwoCardDriver(folder string) (machine.Driver, error) {
	program, err := exec.LookPath(cmp.Or(os.Getenv("CUBBY_QEMU"), "qemu-system-x86_64"))
	if err != nil {
		return nil, err
	}
	// QEMU runs as another user.
	if err := os.Chmod(folder, 0o755); err != nil {
		return nil, err
	}
	wrapper := filepath.Join(folder, "qemu")
	script := fmt.Appendf(nil, withUserNetwork, strings.ReplaceAll(program, "'", `'\''`))
	if err := os.WriteFile(wrapper, script, 0o755); err != nil {
		return nil, err
	}
	cache, err := fixture.Cache()
	if err != nil {
		return nil, err
	}
	return qemu.New(qemu.Options{Program: wrapper, CacheDir: cache.Dir})
}

// withTwoCards calls work on a guest that reaches the site at port both through the gateway and by user networking.
func withTwoCards(ctx context.Context, server *testbed, port string, work func(*agentclient.Client) error) (err error) {
	bare, err := openBareVMM(ctx, server)
	if err != nil {
		return err
	}
	resolver, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer resolver.Close()
	go serveNames(resolver)
	folder, err := os.MkdirTemp("", "cubby-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	driver, err := newTwoCardDriver(folder)
	if err != nil {
		return fmt.Errorf("wrap QEMU: %w", err)
	}
	network, err := gateway.NewNetwork(gateway.Config{
		DNS:          []netip.AddrPort{netip.MustParseAddrPort(resolver.LocalAddr().String())},
		AllowPrivate: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")},
	})
	if err != nil {
		return fmt.Errorf("make the network: %w", err)
	}
	policy, err := gateway.ParsePolicy(core.Network{Allow: []string{siteName + ":" + port}})
	if err != nil {
		return err
	}
	guest, err := instance.Launcher{Driver: driver, Network: network}.Boot(ctx, bare.dir, bare.guest, policy)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, guest.Destroy()) }()
	site, err := listenInNetworkOf(fixture.ProcessesIn(bare.dir)[0], port)
	if err != nil {
		return err
	}
	defer site.Close()
	go serveTraffic(site)
	const enableSecondCard = "ip address add 10.0.2.15/24 dev eth1 && ip link set eth1 up"
	if _, err := runInGuest(ctx, guest.Agent, enableSecondCard, nil); err != nil {
		return err
	}
	return work(guest.Agent)
}

// listenInNetworkOf listens on the loopback of a process's network namespace.
func listenInNetworkOf(pid int, port string) (net.Listener, error) {
	file, err := machine.OpenInNetworkOf(pid, func() (*os.File, error) {
		// A child of this thread is in its namespace.
		if err := exec.Command("ip", "link", "set", "lo", "up").Run(); err != nil {
			return nil, fmt.Errorf("ip, from iproute2: %w", err)
		}
		listener, err := net.Listen("tcp", "127.0.0.1:"+port)
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		return listener.(*net.TCPListener).File()
	})
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return net.FileListener(file)
}
