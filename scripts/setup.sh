#!/bin/sh
# Installs what building, testing and running Cubby need, on Debian or Ubuntu.
# Further packages may be named as PROGRAM:PACKAGE. Does nothing if all is there.
set -eu
cd "$(dirname "$0")/.."
PATH=$PATH:/usr/sbin:/sbin

missing=
for need in qemu-system-x86_64:qemu-system-x86 mmdebstrap:mmdebstrap mke2fs:e2fsprogs \
	newuidmap:uidmap go:golang-go git:git dpkg-deb:dpkg "$@"; do
	command -v "${need%%:*}" >/dev/null || missing="$missing ${need#*:}"
done
[ -f /usr/share/keyrings/debian-archive-keyring.gpg ] || missing="$missing debian-archive-keyring"
# Debian's gcc only recommends the C library's headers, and cgo needs them.
case " $* " in
*" gcc:gcc "*) [ -f /usr/include/stdlib.h ] || missing="$missing libc6-dev" ;;
esac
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

# From 1.21 on, Go fetches the release that go.mod names by itself.
if ! problem=$(go list -m 2>&1); then
	echo "Cubby needs Go 1.26; install it from https://go.dev/dl. The Go on PATH says: $problem" >&2
	exit 1
fi
