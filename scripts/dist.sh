#!/usr/bin/env bash
# Writes a release to target/dist, or to $DIST: a registry's files, and in mirror/ the same builds under bpg's address.
# Each argument is a folder named like linux_amd64 that holds a binary. Without any, this machine's build is packed.
# With SIGNING_KEY, gpg signs the checksums with that key, whose passphrase is in GPG_PASSPHRASE.
# With TAG, the release must be the version that the tag names.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
target=${CARGO_TARGET_DIR:-$root/target}
dist=${DIST:-$target/dist}
name=terraform-provider-proxmox
version=$(sed -n 's/^version = "\(.*\)"$/\1/p' "$root/Cargo.toml")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

fail() {
    echo "Error: $1" >&2
    exit 1
}

[ "${TAG:-v$version}" = "v$version" ] ||
    fail "The tag is $TAG, and Cargo.toml has $version. A registry finds the files by the tag, so make the two agree."
if [ -n "${SIGNING_KEY:-}" ]; then
    # The numbers stand for RSA and DSA.
    gpg --batch --with-colons --list-secret-keys "$SIGNING_KEY" | grep -E '^sec:[^:]*:[^:]*:(1|17):' >/dev/null ||
        fail "Terraform's registry takes only RSA and DSA keys. Make one with: gpg --quick-generate-key NAME rsa4096"
fi
[ ! -e "$dist" ] || [ -e "$dist/mirror" ] || [ -z "${DIST:-}" ] || rmdir "$dist" ||
    fail "$dist holds something other than a release. Name another folder in DIST."

if [ $# -eq 0 ]; then
    platform=$(uname -sm | tr '[:upper:] ' '[:lower:]_' | sed 's/x86_64/amd64/; s/aarch64/arm64/')
    mkdir "$work/$platform"
    cp "$target/release/$name" "$work/$platform"
    set -- "$work/$platform"
fi

# Prints a line for each file, as sha256sum does. macOS lacks that program.
sums() { openssl dgst -sha256 -r "$@" | sed 's/ \*/  /'; }

rm -rf "$dist"
mkdir -p "$dist/mirror/packages"
dist=$(cd "$dist" && pwd)
platforms=()
archives=
for folder in "$@"; do
    platform=$(basename "$folder")
    suffix=
    [[ $platform != windows_* ]] || suffix=.exe
    binary=${name}_v$version$suffix
    zip=${name}_${version}_$platform.zip
    install -m 755 "$folder/$name$suffix" "$work/$binary"
    cp "$root/LICENSE" "$work"
    (cd "$work" && zip -q "$dist/$zip" "$binary" LICENSE)
    ln "$dist/$zip" "$dist/mirror/packages"

    # A lock file knows a package by the hash of its files, and by that of its zip.
    h1=$(cd "$work" && sums LICENSE "$binary" | openssl dgst -sha256 -binary | base64)
    zh=$(sums "$dist/$zip" | cut -c 1-64)
    platforms+=("$platform")
    archives+="${archives:+, }\"$platform\": {\"url\": \"../../../packages/$zip\", \"hashes\": [\"h1:$h1\", \"zh:$zh\"]}"
done

# The mirror has the one build as every version that a module may pin. A web server needs the JSON, and a folder the links.
provider=$dist/mirror/registry.opentofu.org/bpg/proxmox
mkdir -p "$provider"
versions=
for alias in 0.{66..111}.{0,1,2,3,999}; do
    versions+="${versions:+, }\"$alias\": {}"
    echo "{\"archives\": {$archives}}" >"$provider/$alias.json"
    for platform in "${platforms[@]}"; do
        ln -s "../../../packages/${name}_${version}_$platform.zip" "$provider/${name}_${alias}_$platform.zip"
    done
done
echo "{\"versions\": {$versions}}" >"$provider/index.json"
cp -RP "$dist/mirror/registry.opentofu.org" "$dist/mirror/registry.terraform.io"

cd "$dist"
echo '{"version": 1, "metadata": {"protocol_versions": ["6.0"]}}' >"${name}_${version}_manifest.json"
sums "$name"_*.{zip,json} | tee "${name}_${version}_SHA256SUMS"
if [ -n "${SIGNING_KEY:-}" ]; then
    gpg --batch --pinentry-mode loopback --passphrase-fd 0 --local-user "$SIGNING_KEY" \
        --detach-sign "${name}_${version}_SHA256SUMS" <<<"${GPG_PASSPHRASE:-}"
fi
