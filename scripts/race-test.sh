#!/bin/sh
# Runs the tests that start no guest, with the race detector. The arguments are those of go test.
set -eu

# By default each test program sleeps for a second before it exits.
export GORACE="atexit_sleep_ms=0 ${GORACE:-}"

# SQLite is C that was translated into Go. Watching its memory makes each test that opens a database many times slower.
exec go test -race -short -gcflags='modernc.org/...=-race=false' "$@"
