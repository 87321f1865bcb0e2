#!/usr/bin/env bash
# Generated programs agree with the model, in the simulator and on real processes.
set -euo pipefail
soak=$1

fail() {
  echo "$*"
  exit 1
}

# All but the last line, which has the speed.
simulate() {
  "$soak" "$@" | tee /dev/stderr | sed '$d'
}

tally=$(simulate --count=400)
if grep -E '(^| )0 ' <<<"$tally"; then
  fail "these never happened, so the seeds show too little"
fi

# Addresses, and so the order of Abseil's hash tables, differ between processes.
tally=$(simulate --count=100)
[[ $(simulate --count=100) == "$tally" ]] || fail "another process did not replay the seeds"

"$soak" --real --count=20
