#!/bin/sh
# Installs what building, testing and running Cubby need, on Debian or Ubuntu.
# Further packages may be named as PROGRAM:PACKAGE. Does nothing if all is there.
set -eu
cd "$(dirname "$0")/.."
PATH=$PATH:/usr/sbin:/sbin

missing=
for need in qemu-system-x86_64:qemu-system-x86 mmdebstrap:mmdebstrap mke2fs:e2fsprogs \
	newuidmap:uidmap git:git curl:curl unzip:unzip dpkg-deb:dpkg "$@"; do
	command -v "${need%%:*}" >/dev/null || missing="$missing ${need#*:}"
done
[ -f /usr/share/keyrings/debian-archive-keyring.gpg ] || missing="$missing debian-archive-keyring"
[ -f /etc/ssl/certs/ca-certificates.crt ] || missing="$missing ca-certificates"

if [ -n "$missing" ]; then
	if ! command -v apt-get >/dev/null; then
		echo "Install your distribution's equivalents of these Debian packages:$missing" >&2
		exit 1
	fi
	echo "Installing$missing"
	as_root=
	[ "$(id -u)" = 0 ] || as_root=sudo
	$as_root apt-get update -qq
	# shellcheck disable=SC2086 # a list of words
	$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $missing >/dev/null
fi

# Distributions ship an older Go. Its own releases are published as modules.
if ! go list -m >/dev/null 2>&1; then
	module=golang.org/toolchain
	release=v0.0.1-go$(awk '$1 == "go" { print $2 }' go.mod).linux-amd64
	echo "Installing Go into .tools/go"
	rm -rf .tools/go .tools/golang.org
	mkdir -p .tools
	curl -fsSL -o .tools/go.zip "$GOPROXY/$module/@v/$release.zip"
	unzip -q .tools/go.zip -d .tools
	mv ".tools/$module@$release" .tools/go
	chmod -R +x .tools/go/bin .tools/go/pkg/tool
	rm -rf .tools/go.zip .tools/golang.org
fi
