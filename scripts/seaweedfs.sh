#!/bin/sh
# Prints the path of SeaweedFS's program, the S3 server of the fleet's tests, and installs it into .tools first.
set -eu
cd "$(dirname "$0")/.."
prefix=$PWD/.tools/seaweedfs

command -v weed && exit
if [ ! -x "$prefix/bin/weed" ]; then
	if conda=$(command -v micromamba || command -v mamba || command -v conda); then
		"$conda" create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge seaweedfs=4.18 >&2
	else
		# SeaweedFS's module has replace directives, which go install refuses. This takes minutes.
		module=github.com/seaweedfs/seaweedfs@v0.0.0-20261109003541-7506e5f91cd6
		source=$(go mod download -json $module | sed -n 's/^\t"Dir": "\(.*\)",$/\1/p')
		go build -C "$source" -o "$prefix/bin/weed" ./weed
	fi
fi
echo "$prefix/bin/weed"
