#!/bin/sh
# Tests the Firecracker driver on the real programs: here if KVM works, and else in an emulated host.
set -eu

# Each package's tests start in its own folder.
if [ -e "${CUBBY_FIRECRACKER:-}" ]; then
	CUBBY_FIRECRACKER=$(realpath --no-symlinks -- "$CUBBY_FIRECRACKER")
fi
cd "$(dirname "$0")/.."

onkvm="go run cubby/e2e/fixture/onkvm -firecracker"
$onkvm
scripts/setup.sh

go test -count=1 -timeout 80m -v -exec "$onkvm" ./internal/machine/firecracker -run TestDriver

tests='TestExamples/invoice.py|TestEveryDepthSurvives|TestVolumes|TestRestart|TestDoctor|TestTheService'
tests="$tests|TestSnapshots|TestForks|TestAllowList|TestRootHasNoWayOut|TestSandboxesShareNothing"
tests="$tests|TestCDPFromOutside|TestALoginOutlivesItsSession|TestAWriteThat|TestPool/a_pooled"
go test -count=1 -timeout 80m -v -exec "$onkvm -browser" ./e2e -driver firecracker -run "$tests"
