# Each target installs what it needs; see scripts/setup.sh.

VERSION ?= 0.0.0+$(shell git rev-parse --short HEAD 2>/dev/null || echo source)

# What make demo and make test-e2e run on: firecracker, qemu or gvisor. With auto, the demo takes
# the best driver that works, and the tests take gvisor.
DRIVER ?= auto

# What make chaos and make test-logins run on, and how long each fuzz target gets.
CHAOS_DRIVER ?= gvisor
LOGINS_DRIVER ?= gvisor
FUZZTIME ?= 5s

# Tests that start guests run one package at a time, and never from the cache.
SLOW_TEST := go test -p 1 -count=1 -timeout 80m -v

.PHONY: build demo docs lint dist bench chaos fuzz clean setup runsc clients quick-tools e2e-tools fleet-tools
.PHONY: test test-full test-quick test-core test-e2e test-logins test-cluster test-kvm test-firecracker

build: setup
	go build -o bin/ ./cmd/...

demo: build runsc
	scripts/demo.sh $(DRIVER)

# The quick tests, and a test on a real guest of every feature; e2e/features has the table.
test: quick-tools e2e-tools fleet-tools
	scripts/test.sh features $(STAGES)

# Every test, at least once.
test-full: quick-tools e2e-tools fleet-tools
	scripts/test.sh full $(STAGES)

# Every test that starts no guest.
test-quick: quick-tools
	scripts/test.sh features quick

# The rules of the lifecycle and of profiles, with no guest.
test-core:
	@scripts/setup.sh gcc:gcc
	scripts/race-test.sh ./internal/host/... ./internal/profile/...

# The whole end-to-end suite on one driver.
test-e2e: e2e-tools
	$(SLOW_TEST) -timeout 6h ./e2e -driver $(DRIVER:auto=gvisor) $(E2E_FLAGS)

test-logins: runsc
	@scripts/apps.sh
	$(SLOW_TEST) ./e2e -driver $(LOGINS_DRIVER) -apps all -run 'RealApplications|Provider|CodeByEMail|Passkey|PagesMemory'

test-kvm: setup
	scripts/test.sh full kvm

test-cluster: fleet-tools
	scripts/test.sh full fleet

test-firecracker:
	scripts/test-firecracker.sh

chaos: runsc
	$(SLOW_TEST) -timeout 6h ./e2e -run Chaos -driver $(CHAOS_DRIVER) \
		-chaos.faults 500 -chaos.cycles 2000 -chaos.logouts 60 $(CHAOSFLAGS)
	@$(MAKE) fuzz

fuzz: setup
	scripts/fuzz.sh $(FUZZTIME)

# The benchmarks install DokuWiki and Gitea themselves, so that they can skip one that cannot be installed.
bench: build clients fleet-tools
	WEED=$$(scripts/seaweedfs.sh) && export WEED && go run ./bench -programs bin $(BENCHFLAGS); missed=$$?; \
		[ -n '$(BENCHFLAGS)' ] || go run ./bench -programs bin -only fleet && exit $$missed

# Regenerates the reference pages of the CLI and the API from the code.
docs:
	go test ./internal/cli ./internal/server/httpapi -run Reference -update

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

# The race detector needs gcc.
quick-tools:
	@scripts/setup.sh gcc:gcc tinyproxy:tinyproxy-bin microsocks:microsocks pg_ctlcluster:postgresql chromium:chromium

e2e-tools: runsc clients
	@scripts/setup.sh django-admin:python3-django
	@scripts/apps.sh dokuwiki oidc allauth radicale

fleet-tools: runsc
	@scripts/setup.sh pg_ctlcluster:postgresql ip:iproute2 nsenter:util-linux
	@scripts/seaweedfs.sh >/dev/null

clean:
	rm -rf bin dist out .tools
