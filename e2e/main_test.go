package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"cubby/client"
	"cubby/e2e/fixture"
	"cubby/examples/demoshop"
	"cubby/internal/machine/gvisor"
	"cubby/internal/machine/image"
)

var driverName = flag.String("driver", "qemu", "the driver that the suite runs on: firecracker, qemu or gvisor")

// What all tests share. Those that stop a server or need other flags start their own.
var (
	programs string
	shop     *demoshop.Shop
	shared   *server
	// notReadyAtFirst is what /readyz said before the shared server had baked anything.
	notReadyAtFirst error
	host            client.Host
)

func TestMain(m *testing.M) {
	flag.Parse()
	if testing.Short() {
		fmt.Println("skipped: every test here starts sandboxes, which -short leaves out")
		return
	}
	err := divide()
	if err == nil {
		err = runWithSharedServer(m)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runWithSharedServer(m *testing.M) (err error) {
	if *driverName == gvisor.Name {
		if why := fixture.WhyNoGVisor(); why != nil {
			fmt.Println("skipped: every test on gVisor, since", why)
			return nil
		}
		// By name, since some servers get another cache.
		runsc, err := fixture.Runsc()
		if err := errors.Join(err, os.Setenv("CUBBY_RUNSC", runsc)); err != nil {
			return err
		}
	}
	// Every server and every CLI of the tests inherits it.
	if err := os.Setenv("CUBBY_DRIVER", *driverName); err != nil {
		return err
	}
	home, err := os.MkdirTemp("", "cubby-e2e-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(home)
	programs = filepath.Join(home, "bin")
	_, baseErr := fixture.Image(image.Base)
	_, browserErr := fixture.Image(image.Browser)
	if err := errors.Join(baseErr, browserErr, fixture.BuildPrograms(programs)); err != nil {
		return err
	}
	if shop, err = demoshop.Start(demoshop.Options{StateDir: filepath.Join(home, "shop")}); err != nil {
		return err
	}
	defer shop.Close()
	process := &fixture.Server{
		Programs: programs, Home: home, DNS: shop.DNSAddr().String(),
		Flags: []string{"--allow-private", "127.0.0.1/32", "--trust-ca", shop.CAPath(), "--log-level", "debug"},
	}
	// So that the suite has both ways to a sandbox, and emulation is spared the refills.
	if *driverName == gvisor.Name {
		process.Flags = append(process.Flags, "--pool", "1")
	}
	defer func() { err = errors.Join(err, process.Close()) }()
	if err := process.Start(); err != nil {
		return err
	}
	shared = &server{process}
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Minute)
	defer cancel()
	notReadyAtFirst = shared.Client.Ready(ctx)
	if err := shared.Prepare(ctx, "base"); err != nil {
		return err
	}
	// The server prepares the browser template by itself.
	for shared.Client.Ready(ctx) != nil {
		if time.Sleep(200 * time.Millisecond); ctx.Err() != nil {
			return fmt.Errorf("the server never became ready:\n%s", shared.Log())
		}
	}
	if host, err = shared.Client.GetHost(ctx); err != nil {
		return err
	}
	m.Run()
	return nil
}
