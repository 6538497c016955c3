#!/bin/sh
# Runs the linters and type checkers, and installs them into .tools first.
set -eu
cd "$(dirname "$0")/.."
tools=$PWD/.tools

golangci=v2.15.0
python_tools="ruff==0.17.8 mypy==2.5.0 playwright==1.64.1 httpx==0.29.0 wsproto==1.3.2"
node_tools="eslint@9.39.1 @eslint/js@9.39.1 globals@16.5.0 typescript-eslint@8.77.0 typescript@6.0.3
@types/node@20.19.43 @types/ws@8.18.2 playwright-core@1.64.1"

scripts/setup.sh python3:python3 npm:npm shellcheck:shellcheck gcc:gcc
python3 -c 'import ensurepip' 2>/dev/null || scripts/setup.sh ensurepip:python3-venv

versions="$golangci $python_tools $node_tools"
if [ "$(cat "$tools/linters" 2>/dev/null)" != "$versions" ]; then
	GOBIN=$tools/bin go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$golangci"
	python3 -m venv "$tools/python"
	# shellcheck disable=SC2086 # a list of words
	"$tools/python/bin/pip" install --quiet $python_tools
	# shellcheck disable=SC2086 # a list of words
	npm install --silent --prefix "$tools" --no-package-lock $node_tools
	echo "$versions" >"$tools/linters"
fi

set -x
"$tools/bin/golangci-lint" run
"$tools/python/bin/ruff" check --no-cache
"$tools/python/bin/ruff" format --no-cache --check
"$tools/python/bin/mypy" --strict --cache-dir "$tools/mypy" \
	examples bench internal/host/template/guestfiles sdk/python/src sdk/python/tools
NODE_PATH=$tools/node_modules "$tools/node_modules/.bin/eslint"
"$tools/node_modules/.bin/tsc" --project sdk/typescript/tsconfig.lint.json
shellcheck .ci/run scripts/*.sh examples/*.sh internal/machine/image/recipe/*.sh
gcc -Wall -Wextra -Werror -fanalyzer -c -o /dev/null internal/machine/image/recipe/populate.c
