#!/usr/bin/env bash
# Runs the scenarios that need no simulator against the cluster that the PROXMOX_VE_* variables name, and prints a table.
# docs/testing.md lists the other variables. ONLY=word narrows the run to the scenarios with that word in their name.
set -euo pipefail
cd "$(dirname "$0")/.."

FERROX_REAL_CLUSTER_REPORT=$(mktemp)
export FERROX_REAL_CLUSTER_REPORT
trap 'rm -f "$FERROX_REAL_CLUSTER_REPORT"' EXIT
e2e=(cargo test --locked --workspace --test e2e --)

"${e2e[@]}" --quiet --ignored the_cluster_is_ready
status=0
# The test runner's own list would show a scenario that did not run as "ok". Each that runs says so on standard error.
"${e2e[@]}" --test-threads=1 --nocapture "${ONLY:-}" >/dev/null || status=$?

awk -F '\t' '
    $1 == "heading" { printf "\n%s\n\n| Scenario | Result | Note |\n|---|---|---|\n", $2; next }
    seen[$2]++ { next }
    { count[$1]++ }
    $1 != "simulator" { printf "| %s | %s | %s |\n", $2, $1, $3 }
    END {
        printf "\n%d passed, %d failed, %d not run. ", count["passed"], count["failed"], count["not run"]
        printf "Another %d need the simulator.\n", count["simulator"]
    }
' "$FERROX_REAL_CLUSTER_REPORT"
exit "$status"
