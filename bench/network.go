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
	"strconv"
	"strings"
	"time"

	"cubby/e2e/fixture"
	"cubby/internal/core"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/machine"
	"cubby/internal/machine/agentclient"
	"cubby/internal/machine/instance"
	"cubby/internal/machine/qemu"
	"cubby/internal/network/gateway"
)

//go:embed traffic.py
var trafficScript []byte

// withUserNetwork is QEMU, whose guests have a second card on its own user networking.
const withUserNetwork = `#!/bin/sh
case "$*" in *netdev=link*) set -- "$@" -netdev user,id=user,ipv6=off -device virtio-net-device,netdev=user ;; esac
exec '%s' "$@"
`

const (
	siteName = "shop.example"
	// userNetworkHost is where a guest on user networking finds QEMU's loopback.
	userNetworkHost = "10.0.2.2"
)

// benchNetwork has one guest reach the same site through both of its cards, in turns.
func benchNetwork(ctx context.Context, server *rig, rounds int) (err error) {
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

// load is one kind of work of traffic.py's.
type load struct{ name, work, atOnce, unit string }

// A browser opens up to six connections to a host at once.
var loads = []load{
	{"download", "download", "1", "MiB/s"}, {"upload", "upload", "1", "MiB/s"},
	{"connections, one at a time", "connect", "1", "/s"}, {"connections, six at a time", "connect", "6", "/s"},
}

func (l load) compare(ctx context.Context, guest *agentclient.Client, port, protocol string, rounds int) error {
	var ours, theirs samples
	for range rounds {
		if err := errors.Join(
			traffic(ctx, guest, &ours, siteName, port, protocol, l.work, l.atOnce), traffic(ctx, guest, &theirs, userNetworkHost, port, protocol, l.work, l.atOnce),
		); err != nil {
			return err
		}
	}
	name, ratio := strings.ToUpper(protocol)+" "+l.name, ours.median()/theirs.median()
	ours.print(name+": gateway", l.unit)
	theirs.print(name+": user networking", l.unit)
	return judge(name+": ratio", ratio, "at least 1", ratio >= 1)
}

func traffic(ctx context.Context, guest *agentclient.Client, into *samples, arguments ...string) error {
	printed, err := inGuest(ctx, guest, "python3 - "+strings.Join(arguments, " "), trafficScript)
	rate, parseErr := strconv.ParseFloat(strings.TrimSpace(printed), 64)
	*into = append(*into, rate)
	return cmp.Or(err, parseErr)
}

func inGuest(ctx context.Context, guest *agentclient.Client, cmd string, stdin []byte) (string, error) {
	result, err := guest.Run(ctx, agentclient.NewCommandID(), wire.Start{Cmd: cmd, Timeout: 5 * time.Minute}, stdin)
	if err == nil && result.Code != 0 {
		err = fmt.Errorf("%s ended with exit code %d: %s", cmd, result.Code, result.Stderr)
	}
	return string(result.Stdout), err
}

func withTwoCards(ctx context.Context, server *rig, port string, work func(*agentclient.Client) error) (err error) {
	bare, bareErr := openBare(ctx, server)
	resolver, resolverErr := net.ListenPacket("udp", "127.0.0.1:0")
	folder, folderErr := os.MkdirTemp("", "cubby-bench-")
	program, programErr := exec.LookPath(cmp.Or(os.Getenv("CUBBY_QEMU"), "qemu-system-x86_64"))
	cache, cacheErr := fixture.Cache()
	if err := errors.Join(bareErr, resolverErr, folderErr, programErr, cacheErr); err != nil {
		return err
	}
	defer resolver.Close()
	go serveNames(resolver)
	defer os.RemoveAll(folder)
	wrapper := filepath.Join(folder, "qemu")
	if err := errors.Join(os.Chmod(folder, 0o755), os.WriteFile(wrapper, fmt.Appendf(nil, withUserNetwork, strings.ReplaceAll(program, "'", `'\''`)), 0o755)); err != nil {
		return err
	}
	driver, driverErr := qemu.New(qemu.Options{Program: wrapper, CacheDir: cache.Dir})
	network, networkErr := gateway.NewNetwork(gateway.Config{
		DNS: []netip.AddrPort{netip.MustParseAddrPort(resolver.LocalAddr().String())}, AllowPrivate: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")},
	})
	policy, policyErr := gateway.ParsePolicy(core.Network{Allow: []string{siteName + ":" + port}})
	if err := errors.Join(driverErr, networkErr, policyErr); err != nil {
		return err
	}
	guest, err := instance.Launcher{Driver: driver, Network: network}.Boot(ctx, bare.dir, bare.guest, policy)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, guest.Destroy()) }()
	site, err := listenBeside(fixture.ProcessesIn(bare.dir)[0], port)
	if err != nil {
		return err
	}
	defer site.Close()
	go serveTraffic(site)
	if _, err := inGuest(ctx, guest.Agent, "ip address add 10.0.2.15/24 dev eth1 && ip link set eth1 up", nil); err != nil {
		return err
	}
	return work(guest.Agent)
}

// listenBeside listens on the loopback of a process's network namespace.
func listenBeside(pid int, port string) (net.Listener, error) {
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
