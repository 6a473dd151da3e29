#!/usr/bin/env bash
# Prints the path of a `tofu` or `terraform`. If PATH has neither, gets OpenTofu into the build folder first.
set -euo pipefail

readonly version=1.11.5
readonly releases=${OPENTOFU_RELEASES:-https://github.com/opentofu/opentofu/releases/download}
prefix="$(cd "$(dirname "$0")/.." && pwd)/target/clis/opentofu-$version"

download_release() {
    local arch archive expected actual
    case "$(uname -m)" in
        x86_64) arch=amd64 ;;
        aarch64 | arm64) arch=arm64 ;;
        *) echo "Install tofu or terraform: there is no download for $(uname -m)." >&2 && exit 1 ;;
    esac
    archive="tofu_${version}_$(uname -s | tr '[:upper:]' '[:lower:]')_$arch.tar.gz"
    mkdir -p "$prefix/bin"
    curl -fsSL -o "$prefix/$archive" "$releases/v$version/$archive"
    expected=$(curl -fsSL "$releases/v$version/tofu_${version}_SHA256SUMS" | awk -v name="$archive" '$2 == name { print $1 }')
    actual=$({ sha256sum "$prefix/$archive" 2>/dev/null || shasum -a 256 "$prefix/$archive"; } | cut -d ' ' -f 1)
    if [ "$actual" != "$expected" ]; then
        echo "$archive does not have the checksum that its release lists. Nothing was installed." >&2
        exit 1
    fi
    tar -xzf "$prefix/$archive" -C "$prefix/bin" tofu
}

if command -v tofu || command -v terraform; then
    exit 0
fi
if [ ! -x "$prefix/bin/tofu" ]; then
    echo "Getting OpenTofu $version into $prefix" >&2
    if command -v micromamba >/dev/null; then
        micromamba create -y -q -p "$prefix" -c conda-forge "opentofu=$version" >&2
    else
        download_release
    fi
fi
echo "$prefix/bin/tofu"
