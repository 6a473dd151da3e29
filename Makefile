# The CLIs for the tests, separated by colons. Most tests use the first, and the four headline topics use all.
FERROX_CLIS ?= $(shell scripts/find-cli.sh)

.PHONY: build demo test lint

build:
	cargo build --locked --release --workspace --bins

demo:
	cargo build --locked --workspace --bins
	scripts/demo.sh

test:
	FERROX_CLIS="$(FERROX_CLIS)" cargo test --locked --workspace

lint:
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	shellcheck .ci/run scripts/*.sh
