package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"cubby/client"
	"cubby/e2e/fixture"
	"cubby/examples/demoshop"
)

// testbed is a server with no pool, and the demo shop, which is all that the server's guests can reach.
type testbed struct {
	*fixture.Server
	shop *demoshop.Shop
	host client.Host
}

func openTestbed(ctx context.Context, driver, programs, home string) (*testbed, error) {
	shop, err := demoshop.Start(demoshop.Options{StateDir: filepath.Join(home, "shop")})
	if err != nil {
		return nil, err
	}
	t := &testbed{shop: shop, Server: &fixture.Server{
		Programs: programs,
		Home:     home,
		DNS:      shop.DNSAddr().String(),
		Flags:    []string{"--driver", driver, "--allow-private", "127.0.0.1/32", "--trust-ca", shop.CAPath()},
	}}
	fmt.Printf("\nBaking the browser template on %s\n", driver)
	if err := t.startAndBake(ctx); err != nil {
		return nil, errors.Join(err, t.close())
	}
	return t, nil
}

func (t *testbed) startAndBake(ctx context.Context) (err error) {
	if err := t.Start(); err != nil {
		return err
	}
	if err := t.Prepare(ctx, "browser"); err != nil {
		return err
	}
	t.host, err = describeHost(ctx, t.Server)
	return err
}

func (t *testbed) close() error { return errors.Join(t.Close(), t.shop.Close()) }

// withFlags restarts the server with more flags, calls work, and restarts the server as it was.
func (t *testbed) withFlags(flags []string, work func() error) error {
	restart := func(flags []string) error {
		t.Stop(syscall.SIGTERM)
		t.Flags = flags
		return t.Start()
	}
	usual := t.Flags
	if err := restart(slices.Concat(usual, flags)); err != nil {
		return err
	}
	err := work()
	return errors.Join(err, restart(usual))
}

// trustedSeconds is a max age under which no check falls due during a benchmark.
const trustedSeconds = 3600

// withProfile makes a profile that is logged in to a site, calls work with a request for its fork, and deletes the
// profile. The profile's forks trust its last check.
func (t *testbed) withProfile(ctx context.Context, site website, work func(client.CreateRequest) error) (err error) {
	request := client.ProfileRequest{
		ProfileSettings: client.ProfileSettings{
			Reason:   "a benchmark",
			Network:  &client.Network{Allow: []string{site.origin}},
			StartURL: site.page,
			Check:    &client.Check{MaxAgeSeconds: new(trustedSeconds)},
		},
		Login: &site.login,
	}
	if _, err := t.Client.PutProfile(ctx, site.name, request); err != nil {
		return err
	}
	defer func() {
		// A profile that stayed in a kept folder would spoil the next run.
		_, deleteErr := t.Client.DeleteProfile(context.WithoutCancel(ctx), site.name)
		err = errors.Join(err, deleteErr)
	}()
	if _, err := t.Client.LoginProfile(ctx, site.name, false); err != nil {
		return err
	}
	return work(client.CreateRequest{Profile: site.name})
}

// describeHost prints the driver and the hardware that the results are for.
func describeHost(ctx context.Context, server *fixture.Server) (client.Host, error) {
	host, err := server.Client.GetHost(ctx)
	if err != nil {
		return client.Host{}, err
	}
	template, err := server.Client.GetTemplate(ctx, "browser")
	if err != nil {
		return client.Host{}, err
	}
	fmt.Printf("Driver %s, isolation %s. ", host.Driver, host.Isolation)
	fmt.Printf("Host: %d cores of %s, %s. ", runtime.NumCPU(), processorName(), host.Storage.FileSystem)
	fmt.Printf("Guest: %d vCPU, %d MiB.\n", template.CPU, template.MemoryMB)
	return host, nil
}

func processorName() string {
	cpuinfo, _ := os.ReadFile("/proc/cpuinfo") // the name is only a label
	_, rest, _ := strings.Cut(string(cpuinfo), "model name\t: ")
	name, _, _ := strings.Cut(rest, "\n")
	return name
}
