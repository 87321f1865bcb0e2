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
# A solo needs no peer, so only its own rank's end can cut it short.
if grep -E '(^| )0 ' <<<"$tally" | grep -vE '^solo +[1-9]'; then
  fail "these never happened, so the seeds show too little"
fi

# Addresses, and so the order of Abseil's hash tables, differ between processes.
tally=$(simulate --count=100)
[[ $(simulate --count=100) == "$tally" ]] || fail "another process did not replay the seeds"

# Rare moments: writes in flight on a link that is lost, and a rank that is killed while it leaves,
# with its word of a group's failure still on the way.
for seed in 29020 78285; do
  "$soak" --first="$seed"
done

"$soak" --real --count=20
