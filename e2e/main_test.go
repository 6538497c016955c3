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
	"cubby/e2e/fixture/suite"
	"cubby/examples/demoshop"
	"cubby/internal/machine/gvisor"
)

var driverName = flag.String("driver", "qemu", "the driver that the suite runs on: firecracker, qemu or gvisor")

// These are shared by all tests. A test that stops a server, or needs other flags, starts its own server.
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
		fmt.Println("-short leaves out every test here, since each starts sandboxes")
		return
	}
	if err := runTests(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runTests(m *testing.M) (err error) {
	if why := fixture.WhyNoGVisor(); why != nil && *driverName == gvisor.Name {
		return suite.SkipMain("every test on gVisor", why)
	}
	if isCoveredByGVisor() && !isFullRun() {
		fmt.Println("skipped: the features in QEMU, since the run on gVisor has them; make test-full runs both")
		return nil
	}
	if err := applyScope(); err != nil {
		return err
	}
	if err := exportDriver(); err != nil {
		return err
	}
	if err := fixture.BuildImages(); err != nil {
		return err
	}
	home, err := os.MkdirTemp("", "cubby-e2e-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(home)
	programs = filepath.Join(home, "bin")
	if err := fixture.BuildPrograms(programs); err != nil {
		return err
	}
	if shop, err = demoshop.Start(demoshop.Options{StateDir: filepath.Join(home, "shop")}); err != nil {
		return err
	}
	defer shop.Close()
	shared = newSharedServer(home)
	defer func() { err = errors.Join(err, shared.Close()) }()
	if err := startSharedServer(); err != nil {
		return err
	}
	m.Run() // when TestMain returns, the testing package exits with this call's result
	return nil
}

// exportDriver sets the variables from which every server and CLI of the tests learns the driver.
func exportDriver() error {
	if err := os.Setenv("CUBBY_DRIVER", *driverName); err != nil {
		return err
	}
	if *driverName != gvisor.Name {
		return nil
	}
	// Some servers get another cache folder, in which they would not find runsc.
	runsc, err := fixture.Runsc()
	if err != nil {
		return err
	}
	return os.Setenv("CUBBY_RUNSC", runsc)
}

func newSharedServer(home string) *server {
	flags := []string{"--allow-private", "127.0.0.1/32", "--trust-ca", shop.CAPath(), "--log-level", "debug"}
	// With a pool on gVisor only, the suite covers both ways to start a sandbox, and emulation needs no refills.
	if *driverName == gvisor.Name {
		flags = append(flags, "--pool", "1")
	}
	return &server{&fixture.Server{Programs: programs, Home: home, DNS: shop.DNSAddr().String(), Flags: flags}}
}

// startSharedServer returns when both built-in templates are ready.
func startSharedServer() (err error) {
	if err := shared.Start(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Minute)
	defer cancel()
	notReadyAtFirst = shared.Client.Ready(ctx)
	if err := shared.Prepare(ctx, "base"); err != nil {
		return fmt.Errorf("prepare the base template: %w", err)
	}
	// The server prepares the browser template by itself.
	for shared.Client.Ready(ctx) != nil {
		if ctx.Err() != nil {
			return fmt.Errorf("the server never became ready:\n%s", shared.Log())
		}
		time.Sleep(200 * time.Millisecond)
	}
	host, err = shared.Client.GetHost(ctx)
	return err
}
