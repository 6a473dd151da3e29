name: Release

on:
  push:
    tags: ["v*"]

jobs:
  build:
    strategy:
      matrix:
        include:
          - { platform: linux_amd64, target: x86_64-unknown-linux-musl, runner: ubuntu-24.04 }
          - { platform: linux_arm64, target: aarch64-unknown-linux-musl, runner: ubuntu-24.04-arm }
          - { platform: darwin_amd64, target: x86_64-apple-darwin, runner: macos-15 }
          - { platform: darwin_arm64, target: aarch64-apple-darwin, runner: macos-15 }
          - { platform: windows_amd64, target: x86_64-pc-windows-msvc, runner: windows-2025 }
          - { platform: windows_arm64, target: aarch64-pc-windows-msvc, runner: windows-11-arm }
    runs-on: ${{ matrix.runner }}
    env:
      AWS_LC_SYS_PREBUILT_NASM: "1"
    steps:
      - uses: actions/checkout@v4
      - if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install -y musl-tools
      - run: rustup target add ${{ matrix.target }}
      - run: cargo build --locked --release --target ${{ matrix.target }}
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: |
            target/${{ matrix.target }}/release/terraform-provider-proxmox
            target/${{ matrix.target }}/release/terraform-provider-proxmox.exe

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          path: binaries
      - run: scripts/dist.sh binaries/*
      - name: Sign the checksums, as the registries require
        env:
          GPG_PRIVATE_KEY: ${{ secrets.GPG_PRIVATE_KEY }}
        run: |
          gpg --batch --import <<<"$GPG_PRIVATE_KEY"
          gpg --batch --detach-sign target/dist/*_SHA256SUMS
      - env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --generate-notes target/dist/*
