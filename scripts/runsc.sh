#!/bin/sh
# Builds gVisor's runsc into the cache's bin, from the module that go.mod names,
# unless Cubby would find a runsc already. This build is for trying Cubby; a server needs gVisor's current release.
set -eu
cd "$(dirname "$0")/.."
bin=${CUBBY_CACHE_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/cubby}/bin
version=$(go list -m -f '{{.Version}}' gvisor.dev/gvisor)

if [ -n "${CUBBY_RUNSC:-}" ] || command -v runsc >/dev/null || [ -x "$bin/runsc" ]; then
	exit 0
fi
echo "Building runsc $version into $bin. This takes a minute or two, once."
mkdir -p "$bin"
# The build runs outside this module, since runsc has dependencies of its own.
# It uses this module's Go toolchain, which Go may have downloaded.
toolchain=$(go env GOVERSION)
bin=$(cd "$bin" && pwd)
cd /
GOTOOLCHAIN=${toolchain%%[ -]*} CGO_ENABLED=0 GOBIN=$bin go install "gvisor.dev/gvisor/runsc@$version"
