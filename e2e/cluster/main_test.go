// Package cluster tests fleets: real hosts in network namespaces, on a real PostgreSQL and a real S3 server.
package cluster

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"cubby/e2e/fixture"
	"cubby/internal/machine/image"
)

// lease is short, so that losing a host is quick, and long enough for a machine that is busy.
const lease = "8"

var (
	backends *fixture.Backends
	programs string
	// vms is a fleet on QEMU, of the hosts a, b and c. A test that takes one down brings it back.
	vms     *fixture.Fleet
	a, b, c *fixture.Server
)

var divided = flag.Bool("divided", false, "leave out the slowest tests")

func mayLeaveOut(t *testing.T) {
	t.Helper()
	if *divided {
		t.Skip("it takes about a minute, so -divided leaves it to make test-cluster and make test-full")
	}
}

func TestMain(m *testing.M) {
	flag.Parse()
	why := fixture.WhyNoFleet()
	if testing.Short() {
		why = errors.New("they start sandboxes, which -short leaves out")
	}
	if why != nil {
		fmt.Println("skipped: every test of a fleet, since", why)
		return
	}
	run := runInHub
	if !fixture.InHub() {
		run = prepare
	}
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// prepare does what needs the machine's own network.
func prepare(*testing.M) error {
	home, err := os.MkdirTemp("/var/tmp", "cubby-cluster-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(home)
	_, baseErr := fixture.Image(image.Base)
	_, browserErr := fixture.Image(image.Browser)
	if err := errors.Join(baseErr, browserErr, fixture.BuildPrograms(filepath.Join(home, "bin")), os.Setenv("TMPDIR", home)); err != nil {
		return err
	}
	return fixture.EnterHub()
}

func runInHub(m *testing.M) (err error) {
	programs = filepath.Join(os.TempDir(), "bin")
	backends, err = fixture.StartBackends()
	defer func() { err = errors.Join(err, backends.Close()) }()
	if err != nil {
		return err
	}
	if vms, err = backends.NewFleet(programs, os.TempDir(), flagsFor("qemu")...); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, vms.Close()) }()
	for i, host := range []**fixture.Server{&a, &b, &c} {
		if *host, err = vms.Add(context.Background(), string(rune('a'+i)), "base"); err != nil {
			return err
		}
	}
	if m.Run() != 0 {
		return errors.New("some tests have failed")
	}
	return nil
}

func flagsFor(driver string) []string {
	return []string{"--driver", driver, "--lease-seconds", lease, "--allow-private", fixture.HubAddress + "/32"}
}
