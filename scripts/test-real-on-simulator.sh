#!/usr/bin/env bash
# Runs `make test-real` as a user would, against a simulator of the given release whose nodes have other names.
set -euo pipefail
cd "$(dirname "$0")/.."

# shellcheck source=scripts/start-simulator.sh
. scripts/start-simulator.sh --nodes north,south --pve-version "$1" --delay agent_timeout=10ms --delay follow_up=10ms

control() { curl -fsSk -o /dev/null -X PUT "${PROXMOX_VE_ENDPOINT}_sim/$1" -d "$2"; }
export ARCHIVE=shared:vztmpl/debian.tar.zst CLOUD_IMAGE=shared:import/debian.qcow2
control "nodes/north/volumes/$ARCHIVE" '{"content": "archive"}'
control "nodes/north/volumes/$CLOUD_IMAGE" '{"size": 65536, "virtual_size": 2147483648}'
# As on a real cluster, a VM that boots nothing has no agent.
control guests/default '{"agent_absent": true}'

export PROXMOX_VE_USERNAME=root@pam PROXMOX_VE_PASSWORD=$PROXMOX_VE_SSH_PASSWORD
make test-real DISPOSABLE=1 NODE=north OTHER_NODE=south VMIDS=500-539 NAME_PREFIX=trial BRIDGE=vmbr0 \
    STORAGE=local-lvm OTHER_STORAGE=local-zfs SHARED_STORAGE=shared FILE_STORAGE=local \
    SSH_NODES="north=127.0.0.1:$PVE_SIM_SSH_PORT,south=127.0.0.2:$PVE_SIM_SSH_PORT"
