# shellcheck shell=bash
# Fills a tree that runs wherever it is moved. Source this file, and set `root` to the tree and `prefix`
# to where UCX and patchelf are installed.
#
#   bin/                     programs
#   lib/pcomm/               every library that they need but glibc's, and UCX
#   lib/pcomm/ucx/           UCX's plug-ins, which it looks for beside itself
#   share/pcomm/licenses/    a folder of notices for each package that a library comes from
#
# shellcheck disable=SC2154  # The sourcing script assigns the two.

# These belong to the machine's own dynamic loader.
readonly glibc='^(ld-linux.*|linux-vdso.*|lib(anl|c|dl|m|mvec|nsl|pthread|resolv|rt|util)\.so\..*)$'

refuse() {
  echo "pcomm: $*" >&2
  exit 1
}

edit_elf() {
  local tool
  tool=$(PATH=$prefix/bin:$PATH type -P patchelf) || refuse "install patchelf, in $prefix/bin or on PATH"
  "$tool" "$@"
}

# keep_notices PACKAGE FILE...: copies those of the files and folders that exist. Fails if none does.
keep_notices() {
  local folder=$root/share/pcomm/licenses/$1 notice status=1
  for notice in "${@:2}"; do
    [[ -e $notice ]] || continue
    [[ ! -d $notice ]] || notice+=/.
    mkdir -p "$folder" && cp -RLf --no-preserve=mode "$notice" "$folder" || exit
    status=0
  done
  return "$status"
}

# keep_notices_of LIBRARY: finds the conda or Debian package that the file belongs to.
keep_notices_of() {
  local file environment record package notices
  file=$(realpath "$1")
  environment=${file%/lib/*}
  if record=$(grep -lsF "\"${file#"$environment"/}\"" "$environment"/conda-meta/*.json); then
    record=${record%%$'\n'*} package=$(basename "$record" .json)
    mapfile -t notices < <(sed -nE -e 's|^ *"extracted_package_dir": "(.*)",?$|\1/info/licenses|p' \
      -e "s|^ *\"(share/licenses/.*)\",?$|$environment/\1|p" "$record")
    keep_notices "${package%-*}" "${record%.json}.licenses" "${notices[@]}" && return
  elif package=$(dpkg-query --search "*${file#/usr}" 2>/dev/null); then
    package=${package%%:*}
    keep_notices "$package" "/usr/share/doc/$package/copyright" && return
  fi
  # What Bazel has built gets the notices of its repository.
  [[ $file == */bazel-out/* ]] || echo "pcomm: found no licence notice for $file; add one yourself" >&2
}

# place FILE PATH: copies a file into the tree. If it needs libraries, it gets them, and looks there.
place() {
  local file=$1 target=$root/$2 needs name found
  mkdir -p "${target%/*}" && cp -RL --remove-destination "$file" "$target" && chmod -R u+w "$target" || exit
  [[ -f $file ]] && needs=$(LC_ALL=C ldd "$file" 2>/dev/null) && [[ $needs == *'=>'* ]] || return 0
  edit_elf --set-rpath "\$ORIGIN/$(realpath -m --relative-to="${target%/*}" "$root/lib/pcomm")" "$target"
  while read -r name _ found; do
    [[ ${name##*/} =~ $glibc ]] || carry "${found% (*}" "$name"
  done <<<"$needs"
}

# carry LIBRARY NAME: puts a library into lib/pcomm, once.
carry() {
  [[ -e $1 ]] || refuse "cannot find the library $2"
  # Some of UCX's plug-ins need another, which UCX has loaded before them.
  [[ ! -e $root/lib/pcomm/$2 && ! -e $root/lib/pcomm/ucx/$2 ]] || return 0
  place "$1" "lib/pcomm/$2"
  keep_notices_of "$1"
}

# libibverbs finds its drivers by paths that are fixed when it is installed. But a driver that is loaded
# already needs no finding, so UCX's verbs plug-in is made to depend on them all.
carry_verbs_drivers() {
  local plug_in=$1 verbs driver name
  verbs=$(LC_ALL=C ldd "$plug_in" | sed -nE 's/^\slibibverbs\.so\.1 => (.*) \(.*/\1/p')
  for driver in "${verbs%/*}"/libibverbs/lib*-rdmav*.so; do
    [[ -e $driver ]] || continue
    name=$(edit_elf --print-soname "$driver")
    name=${name:-${driver##*/}}
    carry "$(realpath "$driver")" "$name"
    edit_elf --add-needed "$name" "$root/lib/pcomm/ucx/${plug_in##*/}"
  done
}

# pcomm loads UCX, and UCX its plug-ins, so ldd shows neither. Without UCX, the tree is for one host.
carry_ucx() {
  local library plug_in
  for library in "$prefix"/{lib/*-linux-gnu,lib64,lib}/libucp.so.0; do
    [[ -e $library ]] || continue
    carry "$library" libucp.so.0
    for plug_in in "${library%/*}"/ucx/libuct_{cma,ib,ib_efa,ib_mlx5,rdmacm}.so.0; do
      [[ ! -e $plug_in ]] || carry "$plug_in" "ucx/${plug_in##*/}"
    done
    plug_in=${library%/*}/ucx/libuct_ib.so.0
    [[ ! -e $plug_in ]] || carry_verbs_drivers "$plug_in"
    return
  done
  echo "pcomm: there is no UCX under $prefix, so jobs on several hosts will need PCOMM_UCX_LIBRARY" >&2
}
