#!/usr/bin/env bash
# Stands in for clang. Much of a sanitizer's build goes to reading the same library headers again, so
# this precompiles them, once for each set of flags. The results lie beside this file. g++ gains too
# little from that.
set -euo pipefail

readonly compiler=/usr/bin/clang-19
readonly abseil=external/com_google_absl/include googletest=external/com_google_googletest/include
headers=(algorithm array atomic chrono deque filesystem fstream functional list map memory mutex optional
  random set span string thread variant vector absl/container/{btree_map,flat_hash_map}.h absl/status/statusor.h
  absl/strings/{match,str_cat,str_format,str_join,str_split}.h absl/time/clock.h)

arguments=("$@")
[[ " $* " == *" $abseil "* && " $* " == *" -MF "* ]] || exec "$compiler" "$@"
[[ " $* " != *" $googletest "* ]] || headers+=(gmock/gmock.h)

# Keeps the flags that can change the meaning of those headers.
flags=()
while (($# > 0)); do
  case $1 in
    -MF) dependencies=$2 && shift ;;
    -c | -o | -iquote | -isystem) shift ;;
    -MD | -I* | -W* | -frandom-seed=* | -DPCOMM_* | -DBAZEL_*) ;;
    *) flags+=("$1") ;;
  esac
  shift
done

# A precompiled header outlives the sandbox, so it must name its sources by their real paths.
installed=$(realpath "$abseil/absl/base/config.h")
installed=${installed%/absl/base/config.h}
header=${0%/*}/$({ "$compiler" --version && echo "$installed" "${flags[@]}" "${headers[@]}"; } | md5sum | cut -c 1-16).h
(
  flock 9
  [[ ! -e $header.pch ]] || exit 0
  printf '#include <%s>\n' "${headers[@]}" >"$header"
  "$compiler" "${flags[@]}" -w -fpch-instantiate-templates -isystem "$installed" -x c++-header "$header" -o "$header.pch"
) 9>"$header.lock"

"$compiler" -include-pch "$header.pch" "${arguments[@]}"
# Bazel accepts only the paths under which it gave the headers.
sed -i -E "s|$header(\.pch)?||; s|$installed/absl/|$abseil/absl/|g; s|$installed/g|$googletest/g|g" "$dependencies"
