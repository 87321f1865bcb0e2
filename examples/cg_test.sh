#!/usr/bin/env bash
# cg reaches the known solution on 1 to 8 ranks, and says so when it does not.
set -euo pipefail
pcomm=$1
cg=$2

# Runs a command that must end with the given exit status and print the phrase.
expect() {
  local wanted=$1 phrase=$2 output status=0
  shift 2
  output=$("$@" 2>&1) || status=$?
  if [[ $status != "$wanted" || $output != *"$phrase"* ]]; then
    echo "$* ended with $status, not $wanted and '$phrase': $output"
    exit 1
  fi
}

for ranks in 1 2 3 4 5 6 7 8; do
  expect 0 "cells, $ranks ranks" "$pcomm" run -n "$ranks" -- "$cg" --size=13
done
expect 0 "cells, 8 ranks" "$pcomm" run -n 8 --hosts 3 -- "$cg" --size=13
expect 0 "cells, 4 ranks" "$cg" --size=2
expect 1 "from the known solution" "$cg" --size=13 --steps=3
expect 1 "--size must be from 2" "$cg" --size=1
