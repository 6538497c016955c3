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

// rig is a server with no pool, and the demo shop, which is all that its guests can reach.
type rig struct {
	*fixture.Server
	shop *demoshop.Shop
	host client.Host
}

func openRig(ctx context.Context, driver, programs, home string) (_ *rig, err error) {
	r := &rig{}
	if r.shop, err = demoshop.Start(demoshop.Options{StateDir: filepath.Join(home, "shop")}); err != nil {
		return nil, err
	}
	r.Server = &fixture.Server{
		Programs: programs, Home: home, DNS: r.shop.DNSAddr().String(), Flags: []string{"--driver", driver, "--allow-private", "127.0.0.1/32", "--trust-ca", r.shop.CAPath()},
	}
	fmt.Printf("\nBaking the browser template on %s\n", driver)
	if err = r.Start(); err == nil {
		err = r.Prepare(ctx, "browser")
	}
	if err == nil {
		r.host, err = describeHost(ctx, r.Server)
	}
	if err != nil {
		return nil, errors.Join(err, r.close())
	}
	return r, nil
}

func (r *rig) close() error { return errors.Join(r.Close(), r.shop.Close()) }

// with has the server run with more flags for a while.
func (r *rig) with(flags []string, work func() error) error {
	restart := func(flags []string) error {
		r.Stop(syscall.SIGTERM)
		r.Flags = flags
		return r.Start()
	}
	usual := r.Flags
	if err := restart(slices.Concat(usual, flags)); err != nil {
		return err
	}
	return errors.Join(work(), restart(usual))
}

// withProfile logs in to the shop. Its forks trust a check for that many seconds.
func (r *rig) withProfile(ctx context.Context, name string, maxAge int, work func() error) error {
	url := r.shop.URL()
	if _, err := r.Client.PutProfile(ctx, name, client.ProfileRequest{
		ProfileSettings: client.ProfileSettings{
			Reason: "a benchmark", Network: &client.Network{Allow: []string{url}}, StartURL: url + "/orders",
			Check: &client.Check{LoginURL: "/login", Selector: "#orders", MaxAgeSeconds: &maxAge},
		},
		Login: &client.Login{URL: url + "/login", User: demoshop.User, Password: demoshop.Password},
	}); err != nil {
		return err
	}
	_, err := r.Client.LoginProfile(ctx, name, false)
	if err == nil {
		err = work()
	}
	_, deleteErr := r.Client.DeleteProfile(ctx, name)
	return errors.Join(err, deleteErr)
}

func describeHost(ctx context.Context, server *fixture.Server) (client.Host, error) {
	host, err := server.Client.GetHost(ctx)
	template, templateErr := server.Client.GetTemplate(ctx, "browser")
	if err = errors.Join(err, templateErr); err == nil {
		fmt.Printf("Driver %s, isolation %s. Host: %d cores of %s, %s. Guest: %d vCPU, %d MiB.\n",
			host.Driver, host.Isolation, runtime.NumCPU(), processorName(), host.Storage.FileSystem, template.CPU, template.MemoryMB)
	}
	return host, err
}

func processorName() string {
	cpuinfo, _ := os.ReadFile("/proc/cpuinfo") // only a label
	_, rest, _ := strings.Cut(string(cpuinfo), "model name\t: ")
	name, _, _ := strings.Cut(rest, "\n")
	return name
}
