package e2e

import (
	"flag"
	"fmt"
	"testing"

	"cubby/e2e/features"
	"cubby/e2e/fixture"
	"cubby/internal/machine/gvisor"
)

var scope = flag.String("scope", features.ScopeAll,
	"which tests run: all, features (as in make test), or driver (those that depend on the driver)")

// isCoveredByGVisor reports whether this is a run in a VM beside a run on gVisor. Emulation makes a browser
// many times slower than gVisor does, so such a run has only what depends on the driver.
func isCoveredByGVisor() bool {
	return *scope != features.ScopeAll && *driverName != gvisor.Name && fixture.WhyNoGVisor() == nil
}

// applyScope chooses the tests that -scope asks for. On a host without gVisor, the VM also runs gVisor's share.
func applyScope() error {
	switch *scope {
	case features.ScopeAll:
		return nil
	case features.ScopeFeatures:
		return features.RunOnly(features.Tests())
	case features.ScopeDriver:
		if *driverName != gvisor.Name && !isCoveredByGVisor() {
			return nil
		}
		return features.RunOnly(features.DriverTests())
	}
	return fmt.Errorf("-scope is all, features or driver, and not %q", *scope)
}

// leaveToGVisor skips a subtest that is slow in emulation and does not depend on the driver.
func leaveToGVisor(t *testing.T) {
	t.Helper()
	if isCoveredByGVisor() {
		t.Skip("it takes minutes in emulation, so the run on gVisor has it")
	}
}

// isFullRun reports whether the long parts of tests run too. make test leaves them to make test-full.
func isFullRun() bool { return *scope != features.ScopeFeatures }

// leavesRestToFullRun reports whether a test should end here, now that it has shown that its feature works.
func leavesRestToFullRun(t *testing.T) bool {
	t.Helper()
	if !isFullRun() {
		t.Log("the rest of this test is slow, so only make test-full runs it")
	}
	return !isFullRun()
}

// onlyInFullRun skips a long subtest in make test.
func onlyInFullRun(t *testing.T) {
	t.Helper()
	if !isFullRun() {
		t.Skip("it is slow, so only make test-full runs it")
	}
}
