#!/usr/bin/env bash
# Applies examples/demo to a simulated cluster, plans again, and destroys it. Touches nothing outside a scratch folder.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
cli=$("$root/scripts/find-cli.sh")
# shellcheck source=scripts/start-simulator.sh
. "$root/scripts/start-simulator.sh" --nodes pve1,pve2,pve3

cp "$root"/examples/demo/*.tf "$work"
cd "$work"
"$binaries/terraform-provider-proxmox" install --mirror terraform.d/plugins >/dev/null
export HOME=$work CHECKPOINT_DISABLE=1 TF_INPUT=0
export TF_VAR_ssh_port=$PVE_SIM_SSH_PORT

step() { printf '\n==> %s\n' "$1"; }

"$cli" init -no-color >/dev/null
step "Applying examples/demo to a simulated cluster"
"$cli" apply -auto-approve -no-color | grep -E 'complete|^Plan|^Warning'
step "The guests' addresses"
"$cli" output -no-color addresses
step "A second plan"
"$cli" plan -detailed-exitcode -no-color | grep -E 'No changes'
step "Destroying"
"$cli" destroy -auto-approve -no-color | grep -E '^Destroy complete'
