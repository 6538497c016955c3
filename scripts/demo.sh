#!/bin/sh
# Logs in to the demo shop from a sandbox, and brings an invoice back to ./out: scripts/demo.sh DRIVER
set -eu
cd "$(dirname "$0")/.."

# The demo has a server of its own, which trusts the shop's CA. The user's own server is left alone.
demo=${CUBBY_CACHE_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/cubby}/demo
unset CUBBY_API CUBBY_API_KEY
export CUBBY_DRIVER="$1" CUBBY_DATA_DIR="$demo/data-$1" XDG_CONFIG_HOME="$demo/config"
# The demo runs only its own script against its own shop, so it accepts whatever isolation the host gives today.
export CUBBY_MIN_ISOLATION="${CUBBY_MIN_ISOLATION:-emulated}"

# shellcheck disable=SC2016 # the shop sets these variables
bin/cubby-demoshop --state-dir "$demo/shop" -- sh -ec '
	# The server finds out what works with the kernel of a template.
	bin/cubby template prepare browser
	hosts=$(bin/cubby host list --json)
	# Under auto, a server that can only emulate takes no credentials.
	if echo "$hosts" | grep -q "\"isolation\": \"emulated\""; then
		export CUBBY_DRIVER=qemu
	fi
	exec bin/cubby run examples/invoice.py --out out --allow "$SHOP_URL" \
		--env SHOP_URL --env SHOP_USER --env SHOP_PASSWORD --timeout 15m'

cat out/result.json
echo "The host runs Linux $(uname -r). The sandbox is destroyed; its screenshot is out/screenshot.png."
