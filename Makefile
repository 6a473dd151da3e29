# The CLIs for the tests, separated by colons. Most tests use the first, and the four headline topics use all.
FERROX_CLIS ?= $(shell scripts/find-cli.sh)
TEST = FERROX_CLIS="$(FERROX_CLIS)" TFPLUG_CLIS="$(FERROX_CLIS)" cargo test --locked --workspace

.PHONY: build demo test lint docs dist bench compare test-real

build:
	cargo build --locked --release --workspace --bins

demo:
	cargo build --locked --workspace --bins
	scripts/demo.sh

test:
	$(TEST)

lint:
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	shellcheck -x .ci/run scripts/*.sh

docs:
	FERROX_WRITE_DOCS=1 cargo test --locked --workspace --test docs reference

# PLATFORMS=all, or a list such as "linux_amd64 windows_arm64", builds for those with zig in place of this machine's.
ifdef PLATFORMS
dist:
	scripts/cross-build.sh $(PLATFORMS)
	scripts/dist.sh "$${CARGO_TARGET_DIR:-target}"/platforms/*
else
dist: build
	scripts/dist.sh
endif

# PEER=path adds bpg's provider. ROUNDS and ONLY narrow the run.
bench:
	FERROX_CLIS="$(FERROX_CLIS)" cargo bench --locked --workspace --bench side_by_side

# Needs PEER=path, a binary of bpg's provider 0.111.
compare:
	FERROX_PEER="$(abspath $(PEER))" FERROX_RELEASES=8.4 $(TEST) --test e2e -- --ignored switching::peer
	FERROX_PEER="$(abspath $(PEER))" FERROX_RELEASES=9.1 $(TEST) --test e2e -- --ignored switching::peer switching::states

# Needs NODE, STORAGE, VMIDS=first-last and the PROXMOX_VE_* variables. docs/testing.md says what else it can use.
test-real:
	FERROX_CLIS="$(FERROX_CLIS)" scripts/test-real.sh
