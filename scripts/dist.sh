#!/usr/bin/env bash
# Writes a registry's release files to target/dist: a zip for each platform, the manifest and the checksums.
# Each argument is a folder named like linux_amd64 that holds a binary. Without any, this machine's build is packed.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
target=${CARGO_TARGET_DIR:-$root/target}
name=terraform-provider-proxmox
version=$(sed -n 's/^version = "\(.*\)"$/\1/p' "$root/Cargo.toml")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

if [ $# -eq 0 ]; then
    platform=$(uname -sm | tr '[:upper:] ' '[:lower:]_' | sed 's/x86_64/amd64/; s/aarch64/arm64/')
    mkdir "$work/$platform"
    cp "$target/release/$name" "$work/$platform"
    set -- "$work/$platform"
fi

rm -rf "$target/dist"
mkdir -p "$target/dist"
for folder in "$@"; do
    platform=$(basename "$folder")
    suffix=
    [[ $platform != windows_* ]] || suffix=.exe
    install -m 755 "$folder/$name$suffix" "$work/${name}_v$version$suffix"
    zip -qj "$target/dist/${name}_${version}_$platform.zip" "$work/${name}_v$version$suffix" "$root/LICENSE"
done

cd "$target/dist"
echo '{"version": 1, "metadata": {"protocol_versions": ["6.0"]}}' >"${name}_${version}_manifest.json"
sums=$(sha256sum -- * 2>/dev/null || shasum -a 256 -- *)
echo "$sums" | tee "${name}_${version}_SHA256SUMS"
