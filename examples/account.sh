#!/bin/sh
# Calls the demo shop's API with a secret that the sandbox never holds.
set -eu

echo "All that this sandbox has: $SHOP_TOKEN"
# The shop repeats the token in its answer, and the gateway masks it.
curl -sS --fail-with-body -H "Authorization: Bearer $SHOP_TOKEN" "$SHOP_URL/api/account"
