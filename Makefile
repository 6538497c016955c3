# Each target installs what it needs; see scripts/setup.sh.

VERSION ?= 0.0.0+$(shell git rev-parse --short HEAD 2>/dev/null || echo source)

# These start VMs, so they run one at a time, after the quick tests.
VM_PACKAGES := ./internal/machine/... ./e2e/...

.PHONY: build demo test test-quick bench lint dist setup clean

build: setup
	go build -o bin/ ./cmd/...

demo: build
	scripts/demo.sh

test: test-quick
	go test -p 1 -count=1 -timeout 60m -v $(VM_PACKAGES)

test-quick: setup
	go test -short ./...

bench: build
	go run ./bench -programs bin $(BENCHFLAGS)

lint: setup
	scripts/lint.sh

dist: setup
	scripts/release.sh $(VERSION) dist

setup:
	@scripts/setup.sh

clean:
	rm -rf bin dist out .tools
