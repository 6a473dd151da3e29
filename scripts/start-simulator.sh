# shellcheck shell=bash
# To be sourced, with the flags for pve-sim. Points the PROXMOX_VE_* variables at a simulator that ends with the caller.
# Also sets $binaries to the folder of the debug build, and $work to a scratch folder.

binaries=${CARGO_TARGET_DIR:-$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)/target}/debug
work=$(mktemp -d)

# The user's own cluster and credentials must play no part.
while read -r name; do unset "$name"; done < <(compgen -e | grep -E '^(PROXMOX_VE_|PM_VE_|TF_|SSH_AUTH_SOCK)')

"$binaries/pve-sim" --env-file "$work/sim.env" "$@" &
simulator=$!
trap 'kill "$simulator"; rm -rf "$work"' EXIT
until [ -e "$work/sim.env" ]; do
    kill -0 "$simulator"
    sleep 0.1
done
# shellcheck source=/dev/null
. "$work/sim.env"
