#!/bin/sh
# What make demo shows: log in once, fork a sandbox for each task, and let one task obey a hostile page.
# It needs the demo shop's variables.
set -eu
examples=$(dirname "$0")

step() { printf '\n== %s\n' "$1"; }

clean_up() {
	[ -z "${key_id:-}" ] || cubby key delete "$key_id" >/dev/null
	cubby profile delete demo >/dev/null 2>&1 || true
}
# An interrupted demo leaves its profile, which is for a shop on another port.
clean_up
trap clean_up EXIT

step "1. Log in once. The session stays in the gateway, and tasks may only read."
echo "$SHOP_PASSWORD" | cubby profile set demo --reason "the demo" --form "$SHOP_URL/login" --user "$SHOP_USER" \
	--sealed --read-only --allow-write "wss://${SHOP_URL#https://}/ws"
cubby profile login demo

step "2. Make a key for the agent. It can fork that login, and cannot export it or lift its rules."
key=$(cubby key create --role agent --profile demo --label demo --json)
key_id=$(echo "$key" | sed -n 's/.*"id": "\(.*\)".*/\1/p')
agent_key=$(echo "$key" | sed -n 's/.*"key": "\(.*\)".*/\1/p')
as_agent() { CUBBY_API_KEY=$agent_key cubby "$@"; }
echo 'With that key: cubby profile set demo --no-write-rules'
if as_agent profile set demo --no-write-rules; then
	echo "The agent's key has lifted the rules." >&2
	exit 1
fi

step "3. An honest task gets a fork of the login, and brings an invoice back to ./out."
as_agent run "$examples/invoice.py" --profile demo --env SHOP_URL --out out --timeout 15m

step "4. Another task reads the reviews, and obeys a hostile one, as root."
as_agent run "$examples/hijacked.py" --profile demo --env SHOP_URL --timeout 15m

step "The theft and the purchase were both refused. The sandboxes are destroyed, and the invoice is in ./out."
