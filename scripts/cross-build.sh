#!/usr/bin/env bash
# Builds the provider for each platform that is named, or for `all`, into target/platforms. Needs zig and cargo-zigbuild.
set -euo pipefail
cd "$(dirname "$0")/.."
target=${CARGO_TARGET_DIR:-target}

if [ "$*" = all ]; then
    set -- {linux,windows}_{amd64,arm64}
    if [ -n "${SDKROOT:-}" ]; then
        set -- "$@" darwin_{amd64,arm64}
    else
        echo "LEFT OUT: macOS. It links only against Apple's SDK, whose folder SDKROOT must name." >&2
    fi
fi

rm -rf "$target/platforms"
for platform in "$@"; do
    binary=terraform-provider-proxmox
    case $platform in
    linux_amd64) triple=x86_64-unknown-linux-musl ;;
    linux_arm64) triple=aarch64-unknown-linux-musl ;;
    darwin_amd64) triple=x86_64-apple-darwin ;;
    darwin_arm64) triple=aarch64-apple-darwin ;;
    windows_amd64) triple=x86_64-pc-windows-gnu binary+=.exe ;;
    windows_arm64) triple=aarch64-pc-windows-gnullvm binary+=.exe ;;
    *)
        echo "Error: $platform is no platform. Name linux, darwin or windows, with _amd64 or _arm64." >&2
        exit 1
        ;;
    esac
    rustup target add "$triple"
    AWS_LC_SYS_PREBUILT_NASM=1 cargo zigbuild --locked --release --target "$triple"
    mkdir -p "$target/platforms/$platform"
    cp "$target/$triple/release/$binary" "$target/platforms/$platform"
done
