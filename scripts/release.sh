#!/bin/sh
# Builds a release archive and a Debian package: scripts/release.sh VERSION DIR
set -eu
version=$1
mkdir -p "$2"
dist=$(cd "$2" && pwd)
cd "$(dirname "$0")/.."
umask 022
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

tree=$stage/cubby-$version
CGO_ENABLED=0 GOOS=linux GOARCH=amd64 go build -trimpath \
	-ldflags "-s -w -X cubby/internal/sys/version.release=$version" -o "$tree/bin/" ./cmd/...
cp -r LICENSE README.md docs examples deploy "$tree"
rm -r "$tree/examples/demoshop" # the archive has it built, as bin/cubby-demoshop
tar --create --gzip --owner=0 --group=0 --directory "$stage" \
	--file "$dist/cubby-$version-linux-amd64.tar.gz" "cubby-$version"

package=$stage/package
mkdir -p "$package/DEBIAN" "$package/usr/share/doc" "$package/usr/lib/systemd/system"
mv "$tree/deploy/cubby.service" "$package/usr/lib/systemd/system"
rmdir "$tree/deploy"
mv "$tree/bin" "$package/usr/bin"
mv "$tree" "$package/usr/share/doc/cubby"
cat >"$package/DEBIAN/control" <<CONTROL
Package: cubby
Version: $version
Architecture: amd64
Maintainer: The Cubby project
Section: admin
Priority: optional
Depends: qemu-system-x86 (>= 1:7.2), e2fsprogs, mmdebstrap, debian-archive-keyring, uidmap, ca-certificates
Description: a disposable microVM for each browser-agent task
 Restores a VM with a warm Chromium for each task, lets it reach only the hosts
 that it needs, and destroys it afterwards.
CONTROL
dpkg-deb --root-owner-group -Zgzip --build "$package" "$dist/cubby_${version}_amd64.deb" >/dev/null

cd "$dist"
sha256sum "cubby-$version-linux-amd64.tar.gz" "cubby_${version}_amd64.deb" | tee SHA256SUMS
