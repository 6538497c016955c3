#!/bin/sh
# Builds gVisor's runsc from its Go module into a folder of the cache's bin, unless another runsc has been chosen.
# Earlier builds stay, since each restores what it saved. This build is for trying Cubby; a server needs gVisor's
# current release.
set -eu
cd "$(dirname "$0")/.."
version=v0.0.0-20261203234649-79e94b173005
# The release of Go that this version asks for. Go downloads it.
toolchain=go1.27.3
cache=${CUBBY_CACHE_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/cubby}

if [ -n "${CUBBY_RUNSC:-}" ] || command -v runsc >/dev/null || [ -x "$cache/bin/$version/runsc" ]; then
	exit 0
fi
scripts/setup.sh gcc:gcc
echo "Building runsc $version into $cache/bin. This takes a few minutes, once."
mkdir -p "$cache/bin"
cache=$(cd "$cache" && pwd)
# The folder moves into bin only when it is whole.
staging=$(mktemp -d "$cache/building-runsc-XXXXXX")
trap 'rm -rf "$staging"' EXIT
helpers=$staging/gvisor-bin
mkdir "$helpers"

# The build runs outside this module, since runsc has dependencies of its own.
cd /
export GOTOOLCHAIN=$toolchain CGO_ENABLED=0
GOBIN=$staging go install "gvisor.dev/gvisor/runsc@$version" "gvisor.dev/gvisor/runsc/cmd/sentry@$version"
mv "$staging/sentry" "$helpers/gvisor_sentry"

source=$(go env GOMODCACHE)/gvisor.dev/gvisor@$version/runsc
build_helper() {
	gcc -O2 -static -nostdlib -ffreestanding -fno-stack-protector -o "$helpers/$2" "$source/$1/$1.c"
}
build_helper prewarmer gvisor-sentry-prewarmer
build_helper procumounter gvisor-proc-umounter
build_helper fdparking runsc-fd-parking

chmod 755 "$staging"
mv -T "$staging" "$cache/bin/$version"
