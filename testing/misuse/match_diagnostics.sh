#!/usr/bin/env bash
# Checks that each line of $SOURCE that ends in `// REJECTED: REGEX` has a matching error in
# $DIAGNOSTICS. An error of pcomm's own, which says what to pass, must be its line's only one.
set -euo pipefail

# Prints "LINE MESSAGE" for each line of the source that an error stems from. If it arose in a
# template, g++ names that line before the error, and clang after it.
errors=$(awk -v source="$SOURCE" -F : '
  /^[^ ]+: error: / {
    message = substr($0, index($0, ": error: "))
    if ($1 == source) print $2, message
    if (origin != "") print origin, message
    origin = ""
  }
  $1 == source && /required from here/ { origin = $2 }
  $1 == source && /: note: in instantiation/ { print $2, message }
' "$DIAGNOSTICS")

marks=$(grep -n '; *// REJECTED: ' "$SOURCE")
status=0
while read -r mark; do
  if grep -qE "^${mark%%:*} .*(${mark#*// REJECTED: })" <<<"$errors"; then
    echo "rejected: $mark"
  else
    echo "NO SUCH ERROR: $mark"
    status=1
  fi
  own=$(grep -E "^${mark%%:*} " <<<"$errors" || true)
  if [[ $own == *"; pass "* && $own == *$'\n'* ]]; then
    echo "MORE THAN ONE ERROR: $mark"
    status=1
  fi
done <<<"$marks"
((status == 0)) || cat "$DIAGNOSTICS"
exit "$status"
