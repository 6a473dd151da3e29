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
      - name: Pack the binaries, and sign the checksums as the registries require
        env:
          GPG_PRIVATE_KEY: ${{ secrets.GPG_PRIVATE_KEY }}
          GPG_PASSPHRASE: ${{ secrets.GPG_PASSPHRASE }}
        run: |
          gpg --batch --import <<<"$GPG_PRIVATE_KEY"
          SIGNING_KEY=$(gpg --list-secret-keys --with-colons | awk -F : '$1 == "fpr" { print $10; exit }')
          SIGNING_KEY=$SIGNING_KEY TAG=$GITHUB_REF_NAME scripts/dist.sh binaries/*
          tar -czf target/dist/mirror.tar.gz -C target/dist mirror
      - env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --generate-notes target/dist/terraform-provider-proxmox_* target/dist/mirror.tar.gz
