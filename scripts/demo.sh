#!/bin/sh
# Starts the demo shop, and runs examples/demo.sh against it on a server of its own: scripts/demo.sh DRIVER
set -eu
cd "$(dirname "$0")/.."

# The demo has a server of its own, which trusts the shop's CA. The user's own server is left alone.
demo=${CUBBY_CACHE_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/cubby}/demo
unset CUBBY_API CUBBY_API_KEY
export CUBBY_DRIVER="$1" CUBBY_DATA_DIR="$demo/data-$1" XDG_CONFIG_HOME="$demo/config" PATH="$PWD/bin:$PATH"
# The demo runs only its own scripts against its own shop, so it accepts whatever isolation the host gives today.
export CUBBY_MIN_ISOLATION="${CUBBY_MIN_ISOLATION:-emulated}"

# shellcheck disable=SC2016 # the inner shell expands these
cubby-demoshop --state-dir "$demo/shop" -- sh -ec '
	# The server finds out what works with the kernel of a template.
	cubby template prepare browser
	hosts=$(cubby host list --json)
	# Under auto, a server that can only emulate takes no credentials.
	if echo "$hosts" | grep -q "\"isolation\": \"emulated\""; then
		export CUBBY_DRIVER=qemu
	fi
	exec examples/demo.sh'
