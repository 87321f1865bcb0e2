#!/usr/bin/env bash
# Checks, in the workspace of consumer/, that depending on pcomm adds only include folders to a
# compiler's command. The arguments are the command that runs Bazel there.
set -euo pipefail
bazel=("$@")

flags_of() {
  "${bazel[@]}" aquery --output=textproto --ui_event_filters=-info --noshow_progress "mnemonic(CppCompile, //:$1)" |
    sed -nE 's/^ *arguments: "(.*)"$/\1/p' |
    sed -E "/^-(iquote|isystem)$/,+1d; /^-I/d; s|/$1/|/TARGET/|"
}

without=$(flags_of without_pcomm)
with=$(flags_of with_pcomm)
grep -qx -- -Wpedantic <<<"$without"
diff <(echo "$without") <(echo "$with")
