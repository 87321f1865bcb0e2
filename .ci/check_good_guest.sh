#!/usr/bin/env bash
# Checks, in the workspace of consumer/, that a rule set which it declares wins, and that tests and
# programs share one build of the library. The arguments are the command that runs Bazel there.
set -euo pipefail
bazel=("$@")
quiet=(--ui_event_filters=-info --noshow_progress)

"${bazel[@]}" query "${quiet[@]}" @rules_python//python:the_workspaces_own

for mode in fastbuild opt; do
  # A library has actions for both kinds of object, so this looks at what is linked.
  kinds=$("${bazel[@]}" aquery "${quiet[@]}" -c "$mode" 'mnemonic(CppLink, //:hello + //:two_hosts_test)' |
    grep -oE '(core\.merged(\.pic)?\.o|libcore(\.pic)?\.a|libcore\.so)' | sed -E 's/.*(pic|so).*/pic/; t; s/.*/plain/' | sort -u)
  echo "$mode: $kinds"
  [[ $kinds == pic || $kinds == plain ]]
done
