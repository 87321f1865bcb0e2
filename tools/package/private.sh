# shellcheck shell=bash
# Gives libraries their own copies of Abseil, the C++ library, UCX and the rest, in lib/pcomm/private. Source this file
# after carry.sh, and call carry_ucx first.
#
# A program may have other versions of those libraries, and the loader takes the first library or symbol that
# has the right name. So each copy gets another name, and so does each of its symbols.
#
# shellcheck disable=SC2154,SC2016  # The sourcing script assigns `root`, and the loader expands $ORIGIN.

# Exceptions cross from one library to another, so a process must have a single unwinder.
readonly unwinder=libgcc_s.so.1

# Prints the name and the path of each library that FILE needs and must not share, however indirectly.
private_needs() {
  local name found
  LC_ALL=C ldd "$1" | while read -r name _ found; do
    [[ ${name##*/} =~ $glibc || $name == "$unwinder" ]] || echo "$name ${found% (*}"
  done
}

# disguise FILE NAME RUN_PATH: gives a library its name, and makes it ask for the private copies.
disguise() {
  local private=$root/lib/pcomm/private needed replacements=()
  for needed in $(edit_elf --print-needed "$1"); do
    [[ -e $private/pcomm-$needed || -e $private/ucx/$needed ]] || continue
    replacements+=(--replace-needed "$needed" "pcomm-$needed")
  done
  edit_elf --rename-dynamic-symbols "$root/.renaming" "$1"
  edit_elf --set-soname "$2" "${replacements[@]}" "$1"
  edit_elf --set-rpath "$3" "$1"
}

# install_libraries BUILT NAME...: takes pairs of a library that gets the private copies, and its name in lib/.
install_libraries() {
  local private=$root/lib/pcomm/private names=() name found copy copies prefix
  # shellcheck disable=SC2034  # It is for edit_elf.
  prefix=$(conda_prefix patchelf)
  mkdir -p "$private"
  while (($# > 0)); do
    install -m 755 "$1" "$root/lib/$2"
    while read -r name found; do
      [[ -e $private/pcomm-$name ]] || install -m 755 "$found" "$private/pcomm-$name"
    done < <(private_needs "$1")
    names+=("$2")
    shift 2
  done
  # UCX finds its plug-ins by their files' names, and starts each by one symbol. Those names stay.
  for found in "$root"/lib/pcomm/libuc[mpst].so.0; do
    cp "$found" "$private/pcomm-${found##*/}"
  done
  cp -R "$root/lib/pcomm/ucx" "$private/"
  copies=("$private"/pcomm-* "$private"/ucx/*)
  # Absolute symbols only name versions.
  nm --dynamic --defined-only --without-symbol-versions --portability "${copies[@]}" |
    awk 'NF > 2 && !/:$/ && $2 != "A" && $1 != "ucs_module_global_init" && !seen[$1]++ { print $1, "pcomm." $1 }' >"$root/.renaming"
  for copy in "${copies[@]}"; do
    name=${copy##*/}
    if [[ $name == pcomm-* ]]; then
      disguise "$copy" "$name" '$ORIGIN:$ORIGIN/..'
    else
      disguise "$copy" "pcomm-$name" '$ORIGIN/..:$ORIGIN/../..'
    fi
  done
  for name in "${names[@]}"; do
    disguise "$root/lib/$name" "$name" '$ORIGIN/pcomm/private:$ORIGIN/pcomm'
    ln -s "$name" "$root/lib/${name%.*}"
  done
}
