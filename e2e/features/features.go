// Package features lists each documented feature with the tests that make test runs for it on a real guest.
//
// make test has 25 minutes on two cores, so it runs only the tests in the table. make test-full runs every test.
// A new feature gets a row. A further test of a feature joins the row if it takes no more than a few seconds.
package features

import (
	"flag"
	"fmt"
	"slices"
	"strings"
)

// Feature is a row of the table. Each list has the names of top-level tests.
type Feature struct {
	Name string
	// Tests are in the package e2e, and run on gVisor. On a host without gVisor they run in QEMU.
	Tests []string
	// Fleet tests are in the package e2e/cluster.
	Fleet []string
}

// The values of the flag -scope, which both test packages have.
const (
	// ScopeAll runs every test.
	ScopeAll = "all"
	// ScopeFeatures runs the tests in the table.
	ScopeFeatures = "features"
	// ScopeDriver runs DriverTests.
	ScopeDriver = "driver"
)

// Tests returns the table's tests of the package e2e.
func Tests() []string { return column(func(f Feature) []string { return f.Tests }) }

// FleetTests returns the table's tests of the package e2e/cluster.
func FleetTests() []string { return column(func(f Feature) []string { return f.Fleet }) }

// DriverTests returns every test that depends on the driver. make test-full runs them in QEMU.
func DriverTests() []string { return slices.Clone(driverTests) }

func column(of func(Feature) []string) []string {
	var names []string
	for _, feature := range table {
		names = append(names, of(feature)...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// RunOnly makes the test program run only the named tests, unless its command line has -run.
// A TestMain calls it after flag.Parse.
func RunOnly(tests []string) error {
	if flag.Lookup("test.run").Value.String() != "" {
		return nil
	}
	fmt.Printf("-scope chooses %d tests; e2e/features lists them\n", len(tests))
	return flag.Set("test.run", pattern(tests))
}

func pattern(tests []string) string { return "^(" + strings.Join(tests, "|") + ")$" }
