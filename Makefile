# Each target installs what it needs; see scripts/setup.sh.

VERSION ?= 0.0.0+$(shell git rev-parse --short HEAD 2>/dev/null || echo source)

# What the demo runs on: firecracker, qemu, gvisor, or auto for the best that works.
DRIVER ?= auto

# What make chaos and make test-logins run on, and how long each fuzz target gets.
CHAOS_DRIVER ?= gvisor
LOGINS_DRIVER ?= gvisor
FUZZTIME ?= 5s

# These start sandboxes, so they run one at a time, after the quick tests.
SLOW_TEST := go test -p 1 -count=1 -timeout 80m -v

FLEET_NEEDS := pg_ctlcluster:postgresql ip:iproute2 nsenter:util-linux

.PHONY: build demo test test-full test-logins test-cluster test-kvm test-firecracker test-quick chaos fuzz bench lint dist setup runsc clients clean

build: setup
	go build -o bin/ ./cmd/...

demo: build runsc
	scripts/demo.sh $(DRIVER)

test: E2E_FLAGS := -divided
test test-full: test-quick test-cluster runsc clients
	@scripts/setup.sh django-admin:python3-django
	@scripts/apps.sh dokuwiki oidc
	$(SLOW_TEST) ./internal/machine/...
	$(SLOW_TEST) ./e2e -driver gvisor $(E2E_FLAGS)
	$(SLOW_TEST) ./e2e -driver qemu $(E2E_FLAGS)

test-full: test-kvm

test-logins: runsc
	@scripts/apps.sh
	$(SLOW_TEST) ./e2e -driver $(LOGINS_DRIVER) -apps all -run 'RealApplications|Provider|CodeByEMail|Passkey|PagesMemory'

test-kvm: setup
	$(SLOW_TEST) -exec 'go run cubby/e2e/fixture/onkvm' ./internal/machine/qemu

test-cluster: runsc
	@scripts/setup.sh $(FLEET_NEEDS)
	WEED=$$(scripts/seaweedfs.sh) && export WEED && $(SLOW_TEST) ./e2e/cluster $(E2E_FLAGS)

test-firecracker:
	scripts/test-firecracker.sh

test-quick:
	@scripts/setup.sh tinyproxy:tinyproxy-bin microsocks:microsocks pg_ctlcluster:postgresql chromium:chromium
	go test -short ./...

chaos: runsc
	$(SLOW_TEST) -timeout 6h ./e2e -run Chaos -driver $(CHAOS_DRIVER) -chaos.faults 500 -chaos.cycles 2000 -chaos.logouts 60 $(CHAOSFLAGS)
	@$(MAKE) fuzz

fuzz: setup
	scripts/fuzz.sh $(FUZZTIME)

bench: build runsc
	@scripts/setup.sh $(FLEET_NEEDS)
	WEED=$$(scripts/seaweedfs.sh) && export WEED && go run ./bench -programs bin $(BENCHFLAGS); missed=$$?; \
		[ -n '$(BENCHFLAGS)' ] || go run ./bench -programs bin -only fleet && exit $$missed

lint: setup
	scripts/lint.sh

dist: setup
	scripts/release.sh $(VERSION) dist

setup:
	@scripts/setup.sh

runsc: setup
	@scripts/runsc.sh

clients:
	@scripts/clients.sh

clean:
	rm -rf bin dist out .tools
