#!/bin/sh
# Runs the tests that start no guest, with the race detector. The arguments are those of go test.
set -eu

# By default each test program sleeps for a second before it exits.
export GORACE="atexit_sleep_ms=0 ${GORACE:-}"

# -race also checks each use of an unsafe pointer. SQLite is C that was translated into Go, and is full of them.
exec go test -race -short -gcflags='modernc.org/...=-d=checkptr=0' "$@"
