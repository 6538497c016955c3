#!/bin/sh
# Runs the stages of make test or make test-full, and prints how long each took. The Makefile installs
# what they need.
#
#   scripts/test.sh features|full [STAGE...]
#
# Two stages run first and alone: quick keeps every core busy, and kvm's emulated host is too slow to share a core.
# The others spend much of their time waiting for one guest, so TEST_JOBS of them run at once (default: 2).
# Each line of output begins with its stage's name.
set -eu
cd "$(dirname "$0")/.."

# The packages of one stage run one at a time, and never from the cache, which knows nothing of guests.
guest_test() {
	go test -p 1 -count=1 -timeout 4h -v "$@"
}

stage_quick() {
	scripts/race-test.sh -timeout 30m ./...
}

stage_gvisor() {
	guest_test ./e2e -driver gvisor -scope "$gvisor_scope" -apps "$apps" -parallel 2
}

stage_qemu() {
	guest_test ./e2e -driver qemu -scope "$qemu_scope" -apps "$apps"
}

stage_fleet() {
	WEED=$(scripts/seaweedfs.sh) || return
	export WEED
	guest_test ./e2e/cluster -scope "$fleet_scope"
}

# The other tests of these packages are part of the quick stage.
stage_contracts() {
	# shellcheck disable=SC2086 # a list of words
	guest_test $contract_packages -run TestDriver
}

stage_kvm() {
	guest_test -exec 'go run cubby/e2e/fixture/onkvm' ./internal/machine/qemu
}

clock() {
	printf '%3d:%02d' $(($1 / 60)) $(($1 % 60))
}

# Runs one stage, and adds a line for it to the report.
run_stage() {
	began=$(date +%s)
	{
		verdict=passed
		"stage_$1" 2>&1 || verdict=FAILED
		printf '%s  %-10s %s\n' "$(clock $(($(date +%s) - began)))" "$1" $verdict >>"$TEST_RESULTS/report"
	} | sed --unbuffered "s/^/$1: /" | tee "$TEST_RESULTS/$1.log"
}

suite=${1:-}
# Of the stages that run at once, the longest starts first.
case $suite in
features)
	gvisor_scope=features qemu_scope=features fleet_scope=features
	contract_packages=./internal/machine/qemu
	apps=oidc,allauth-passkey
	stages="quick gvisor fleet contracts qemu"
	;;
full)
	gvisor_scope=all qemu_scope=driver fleet_scope=all
	contract_packages="./internal/machine/qemu ./internal/machine/gvisor"
	apps=dokuwiki,oidc,allauth-email,allauth-passkey,radicale
	stages="quick kvm gvisor fleet qemu contracts"
	;;
*)
	echo "Usage: scripts/test.sh features|full [STAGE...]" >&2
	exit 2
	;;
esac
shift

# This is how xargs, below, starts each stage.
if [ "${1:-}" = --stage ]; then
	run_stage "$2"
	exit
fi

[ $# -eq 0 ] || stages=$*
TEST_RESULTS=$(mktemp -d)
export TEST_RESULTS
trap 'rm -r "$TEST_RESULTS"' EXIT
started=$(date +%s)

parallel_stages=
for stage in $stages; do
	case $stage in
	quick | kvm) run_stage "$stage" ;;
	*) parallel_stages="$parallel_stages $stage" ;;
	esac
done
echo "$parallel_stages" | xargs --no-run-if-empty -n 1 -P "${TEST_JOBS:-2}" scripts/test.sh "$suite" --stage

echo
grep --no-filename -E '^[a-z]+: (--- (FAIL|SKIP)|FAIL	|skipped: )' "$TEST_RESULTS"/*.log || true
echo
cat "$TEST_RESULTS/report"
echo "$(clock $(($(date +%s) - started)))  in all"
if grep --quiet FAILED "$TEST_RESULTS/report"; then
	exit 1
fi
