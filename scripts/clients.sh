#!/bin/sh
# Installs the stock clients that the tests drive Cubby with, into .tools/clients.
set -eu
cd "$(dirname "$0")/.."
clients=$PWD/.tools/clients

scripts/setup.sh python3:python3 npm:npm chromium:chromium
python3 -c 'import ensurepip' 2>/dev/null || scripts/setup.sh ensurepip:python3-venv

# once FOLDER COMMAND... runs the command, unless the same command has filled the folder already.
once() {
	folder=$clients/$1
	shift
	[ "$(cat "$folder/.installed" 2>/dev/null)" != "$*" ] || return 0
	echo "Installing the test clients of $folder"
	"$@"
	echo "$*" >"$folder/.installed"
}

python() {
	python3 -m venv "$folder"
	"$folder/bin/pip" install --quiet --disable-pip-version-check --no-compile "$@"
}

node() {
	npm install --silent --prefix "$folder" --no-package-lock --ignore-scripts "$@"
}

once python python playwright==1.64.1 pandastack==0.10.0 schemathesis==4.32.5 httpx wsproto pytest hypothesis
once node node playwright-core@1.64.1 puppeteer-core@24.43.1 @pandastack/sdk@0.9.0 typescript@6.0.3 \
	@types/node@20.19.43 tsx@4.23.16 axe-core@4.14.1 standardwebhooks@1.4.2
# @playwright/mcp has a folder of its own, since it brings another version of Playwright.
once playwright-mcp node @playwright/mcp@0.0.88
# browser-use has an environment of its own, since it pins all its dependencies.
once browser-use python browser-use==0.13.11 wsproto
