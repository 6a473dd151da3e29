#!/usr/bin/env bash
# Builds an earlier release from this repository's history into target/released, for the tests of its states. Then
# compiles its `src` against today's three crates, whose public interfaces must still fit it.
set -euo pipefail
cd "$(dirname "$0")/.."

commit=$1
released=target/released
rm -rf "$released"
mkdir -p "$released/bin"
git archive "$commit" | tar -x -C "$released"

# The dependencies are shared with our own build. Cargo would take the two workspaces for one, if their packages had the
# same versions. It links our own binary back into place when it next runs.
cargo_released() {
    sed -i "s/^version = \"\([0-9.]*\)\"/version = \"\1+$1\"/" "$released/Cargo.toml"
    cargo "$@" --workspace --manifest-path "$released/Cargo.toml" --target-dir target
}
cargo_released build --bins
cp target/debug/terraform-provider-proxmox "$released/bin/"

rm -r "$released/crates"
cp -r crates Cargo.lock "$released/"
{
    sed '/^\[workspace\]/,$d' "$released/Cargo.toml"
    sed -n '/^\[workspace\]/,$p' Cargo.toml
} >"$released/Cargo.toml.new"
mv "$released/Cargo.toml.new" "$released/Cargo.toml"
cargo_released check --all-targets
