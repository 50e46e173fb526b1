TARGET := $(or $(CARGO_TARGET_DIR),target)
GRISTMILL := $(TARGET)/debug/gristmill
TOOLS := target/tools/python/bin
NPM := PATH="$(CURDIR)"/target/tools/nodejs/bin:"$(CURDIR)"/target/tools/buf/bin:"$$PATH" npm --prefix services/studio
BUF := target/tools/buf/bin/buf
SUITE := cargo test --locked --workspace --test suite --
# The commit of the last release.
RELEASED := 5a5837b
# The demos keep their runs out of your own history.
DEMO_STATE := --state $(TARGET)/demo/state.db

.PHONY: demo demo-table cluster test test-network test-pods test-upgrade soak soak-briefly fuzz lint studio manual bench corpus dist released-protos build system servers all-targets

demo: build
	$(GRISTMILL) run examples/orders LoadOrders $(DEMO_STATE)
	$(GRISTMILL) preview examples/orders OrdersParquet

demo-table: system build
	tests/servers/with-azurite sh -c '\
		$(GRISTMILL) run examples/table RoundTrip $(DEMO_STATE) && \
		$(GRISTMILL) preview examples/table ReadingsBlob'

cluster: system build
	tests/servers/with-certificate tests/servers/with-postgres sh -c '\
		exec deploy/local-cluster $(GRISTMILL) "postgres://mill:flour%3Bpower@127.0.0.1:$$TEST_POSTGRES_PORT/postgres"'

build:
	cargo build --locked --workspace

# Downloads and tests both wait more than they compute, so they overlap.
test: system
	$(MAKE) --jobs 2 servers all-targets
	$(NPM) test
	RUST_TEST_THREADS=$${RUST_TEST_THREADS:-4} tests/servers/with-servers cargo test --locked --workspace

# These three make namespaces, so they need Linux and root.
test-network: system all-targets
	tests/servers/install postgres python
	tests/servers/with-certificate $(SUITE) --ignored stories::agent stories::flow_machines

test-pods: system all-targets
	tests/servers/install python
	tests/servers/with-certificate tests/servers/with-kubelet $(SUITE) --ignored pods::the_charts_pods

test-upgrade: system all-targets
	tests/servers/install python
	mkdir -p target/released && git archive $(RELEASED) | tar --extract --directory target/released
	cd target/released && CARGO_TARGET_DIR=target CARGO_PROFILE_DEV_DEBUG=false cargo build --locked --package gristmill
	TEST_RELEASE=$(CURDIR)/target/released \
		tests/servers/with-certificate tests/servers/with-kubelet $(SUITE) --ignored --nocapture pods::an_upgrade

# It mounts disks that it can fill, so it needs Linux and root.
soak: system
	tests/servers/install postgres python
	cargo build --locked --release --package gristmill
	tests/soak/run $(TARGET)/release/gristmill $(OPTIONS)

soak-briefly: system all-targets
	tests/servers/install postgres python
	tests/soak/run $(GRISTMILL) --faults 100 --rate 2

fuzz: system all-targets
	tests/servers/install python
	tests/servers/with-certificate $(TARGET)/debug/gristmill-fuzz $(CASES)

# It may ask for a password, so it comes before anything that prints.
system:
	tests/servers/install system file-servers

servers: system
	tests/servers/install azurite minio postgres mongodb cosmos python mock-tds kubernetes compose odata java pyspark sail minilake studio

all-targets:
	cargo build --locked --workspace --all-targets

lint: system
	tests/servers/install python kubernetes studio buf actionlint
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	$(TOOLS)/ruff check --cache-dir target/ruff tests shared/compute
	$(TOOLS)/ruff format --cache-dir target/ruff --check tests shared/compute
	$(TOOLS)/mypy --strict --ignore-missing-imports --cache-dir target/mypy tests/bench tests/clients tests/doubles tests/servers tests/soak shared/compute/gristmill_runner
	$(TOOLS)/shellcheck .ci/run tests/servers/install tests/servers/with-* tests/soak/run deploy/local-cluster deploy/archive deploy/image-root shared/compute/src/guard.sh
	target/tools/actionlint/bin/actionlint -shellcheck $(TOOLS)/shellcheck
	$(BUF) lint proto
	$(BUF) breaking proto --against proto/released.binpb
	target/tools/kubernetes/bin/helm lint --strict --quiet deploy/chart
	$(NPM) run lint

# Its bundle is committed, so that `cargo install` needs no Node.js.
studio: system
	tests/servers/install studio buf
	$(NPM) run build

manual: all-targets
	RENEW_MANUAL=1 cargo test --locked --workspace --test suite manual::tables

bench: system
	tests/servers/install azurite minio postgres mongodb cosmos odata peers
	cargo build --locked --workspace --release --features gristmill/odbc
	tests/servers/with-servers $(TARGET)/release/gristmill-bench $(ONLY)

dist:
	cargo build --locked --release --package gristmill
	deploy/archive $(TARGET)/release/gristmill $(TARGET)/dist

# After a release, so that `make lint` also guards what that has added.
released-protos: system
	tests/servers/install buf
	$(BUF) build proto --exclude-source-info --output proto/released.binpb

# With the tests' features, so that nothing is built twice.
corpus: all-targets
	$(TARGET)/debug/gristmill-corpus $(CORPUS)
