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

	"cubby/e2e/features"
	"cubby/e2e/fixture"
	"cubby/e2e/fixture/suite"
)

// lease is short, so that losing a host is quick, and long enough for a machine that is busy.
const lease = "8"

var (
	backends *fixture.Backends
	programs string
	// qemuFleet is a fleet on QEMU, of the hosts a, b and c. A test that takes one down brings it back.
	qemuFleet *fixture.Fleet
	a, b, c   *fixture.Server
)

var scope = flag.String("scope", features.ScopeAll, "which tests run: all, or features (as in make test)")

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

func runTests(m *testing.M) error {
	if why := fixture.WhyNoFleet(); why != nil {
		return suite.SkipMain("every test of a fleet", why)
	}
	if !fixture.InHub() {
		return buildAndEnterHub()
	}
	if err := applyScope(); err != nil {
		return err
	}
	return runInHub(m)
}

func applyScope() error {
	switch *scope {
	case features.ScopeAll:
		return nil
	case features.ScopeFeatures:
		return features.RunOnly(features.FleetTests())
	}
	return fmt.Errorf("-scope is all or features, and not %q", *scope)
}

// buildAndEnterHub builds the images and the programs, which may need the machine's own network.
// It then runs this program again in the hub, with the programs in the temporary folder.
func buildAndEnterHub() error {
	home, err := os.MkdirTemp("/var/tmp", "cubby-cluster-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(home)
	if err := fixture.BuildImages(); err != nil {
		return err
	}
	if err := fixture.BuildPrograms(filepath.Join(home, "bin")); err != nil {
		return err
	}
	if err := os.Setenv("TMPDIR", home); err != nil {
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
	if qemuFleet, err = backends.NewFleet(programs, os.TempDir(), flagsFor("qemu")...); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, qemuFleet.Close()) }()
	for i, host := range []**fixture.Server{&a, &b, &c} {
		if *host, err = qemuFleet.Add(context.Background(), string(rune('a'+i)), "base"); err != nil {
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
