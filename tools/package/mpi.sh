# shellcheck shell=bash
# Adds MPI to an installation. Source this file after carry.sh, and build `mpi_targets` first.
#
#   bin/                     mpiexec, pcomm-mpi and the compilers' wrappers
#   include/                 mpi.h and mpif.h for MPICH's ABI, and mpi_abi/mpi.h for the standard's
#   lib/                     the MPI libraries
#   lib/pcomm/fortran/       the source of the module `mpi`, and what each compiler has made of it
#   lib/pcomm/private/       the libraries' own copies of Abseil, the C++ library, UCX and the rest
#
# A program may have other versions of those libraries, and the loader takes the first library or symbol that
# has the right name. So each copy gets another name, and so does each of its symbols.
#
# shellcheck disable=SC2154,SC2016  # The sourcing script assigns `root`, and the loader expands $ORIGIN.

# shellcheck disable=SC2034  # It is for the sourcing script.
readonly mpi_targets=(//tools/mpi:{libredirect.so,mpiexec,pcomm-mpi} //pcomm/mpi/fortran:generated
  //tools/package:lib{mpi,mpi_abi,mpifort,pcomm_mpi}.so)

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

# This library is MPI on the engine of libpcomm.so, and shares all that libpcomm.so does.
install_typed_face() {
  local face=$root/lib/pcomm/libpcomm_mpi.so.$version
  install -m 755 bazel-bin/tools/package/libpcomm_mpi.so "$face"
  edit_elf --replace-needed libpcomm.so "libpcomm.so.$version" "$face"
  name_own_library libpcomm_mpi.so
}

install_fortran() {
  local built=bazel-bin/pcomm/mpi/fortran module
  edit_elf --add-needed libmpi.so.12 "$root/lib/libmpifort.so.12"
  edit_elf --add-rpath '$ORIGIN' "$root/lib/libmpifort.so.12"
  ln -s libmpifort.so.12 "$root/lib/libmpichfort.so.12"
  ln -s mpifort "$root/bin/mpif77"
  ln -s mpifort "$root/bin/mpif90"
  install -m 644 "$built/mpif.h" "$root/include/"
  install -D -m 644 "$built/mpi.F90" "$root/lib/pcomm/fortran/mpi.F90"
  # If there is a compiler, mpifort makes its module now. The copy is for builds that use no wrapper.
  "$root/bin/mpifort" -show >/dev/null
  for module in "$root"/lib/pcomm/fortran/*/mpi.mod; do
    [[ ! -e $module ]] || cp "$module" "$root/include/"
  done
}

install_mpi() {
  local built=bazel-bin/tools/package wrapper
  install_libraries "$built/libmpi.so" libmpi.so.12 "$built/libmpi_abi.so" libmpi_abi.so.1 \
    "$built/libmpifort.so" libmpifort.so.12
  install_typed_face
  # Debian's programs ask for this name. tools/mpi/redirect.cc lists every name that a program may ask for.
  ln -s libmpi.so.12 "$root/lib/libmpich.so.12"
  install -D -m 644 bazel-bin/pcomm/mpi/interface/mpich/mpi.h "$root/include/mpi.h"
  install -D -m 644 bazel-bin/pcomm/mpi/interface/standard/mpi.h "$root/include/mpi_abi/mpi.h"

  for wrapper in mpicc mpicxx mpifort; do
    install -m 755 tools/package/mpicc.sh "$root/bin/$wrapper"
  done
  ln -s mpicxx "$root/bin/mpic++"
  install_fortran

  place bazel-bin/tools/mpi/mpiexec bin/mpiexec
  ln -s mpiexec "$root/bin/mpirun"
  place bazel-bin/tools/mpi/pcomm-mpi bin/pcomm-mpi
  install -m 755 bazel-bin/tools/mpi/libredirect.so "$root/lib/pcomm/"
}
