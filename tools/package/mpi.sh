# shellcheck shell=bash
# Adds MPI to an installation. Source this file after carry.sh and private.sh, and build `mpi_targets` first.
#
#   bin/                     mpiexec, pcomm-mpi and the compilers' wrappers
#   include/                 mpi.h and mpif.h for MPICH's ABI, and mpi_abi/mpi.h for the standard's
#   lib/                     the MPI libraries
#   lib/pcomm/fortran/       the source of the module `mpi`, and what each compiler has made of it
#   lib/pcomm/private/       the libraries' own copies of Abseil, the C++ library, UCX and the rest
#
# shellcheck disable=SC2154,SC2016  # The sourcing script assigns `root`, and the loader expands $ORIGIN.

# shellcheck disable=SC2034  # It is for the sourcing script.
readonly mpi_targets=(//tools/mpi:{libredirect.so,mpiexec,pcomm-mpi} //pcomm/mpi/fortran:generated
  //tools/package:lib{mpi,mpi_abi,mpifort,pcomm_mpi}.so)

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
