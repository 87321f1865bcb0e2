#!/usr/bin/env bash
# Compiles and links against pcomm's MPI. This one file is installed under the name of each language's wrapper.
set -euo pipefail

self=$(realpath -- "$0")
root=${self%/*/*}

case ${self##*/} in
  mpicc) compiler=${MPICH_CC:-gcc} variable=MPICH_CC option=-cc ;;
  mpicxx) compiler=${MPICH_CXX:-g++} variable=MPICH_CXX option=-cxx ;;
  mpifort) compiler=${MPICH_FC:-gfortran} variable=MPICH_FC option=-fc ;;
esac

usage() {
  cat <<END
Usage: ${self##*/} [FLAG...] FILE...

Runs '$compiler' with the flags for pcomm's MPI. It takes that compiler's flags, and these:

  -mpi-abi          Uses the standard ABI of MPI 5.0, and not MPICH's. It is for C and C++.
  $(printf %-18s "$option=COMPILER")Uses another compiler. So does $variable.
  -show             Prints the command, and does not run it. So do -compile-info and -link-info.
  -showme:compile   Prints the flags that it adds. So do -showme:link, :incdirs and :libdirs.
END
}

# Prints words for a shell. Build systems look for a flag at a word's start, so the quotes come after that.
show() {
  local word flag special words=()
  for word; do
    if [[ ! $word =~ ^[[:alnum:]_./:,=+@%-]+$ ]]; then
      flag=
      [[ ! $word =~ ^(-Wl,|-[DIL]) ]] || flag=${BASH_REMATCH[0]}
      word=${word#"$flag"}
      for special in "\\" '"' '$' '`'; do
        word=${word//"$special"/"\\$special"}
      done
      word=$flag\"$word\"
    fi
    words+=("$word")
  done
  printf '%s\n' "${words[*]}"
}

# A compiler reads only the modules of its own version, so each gets a folder. That lies in the installation, or
# in the user's cache if the installation cannot be written. Prints the folder; takes what the compiler calls itself.
module_folder() {
  local home=$root/lib/pcomm/fortran key folder scratch status=0
  key=$(cat - "$home/mpi.F90" "$root/include/mpif.h" <<<"${command[*]} $1" | cksum)
  folder=$home/${key%% *}
  [[ -e $folder/mpi.mod || -w $home ]] || folder=${XDG_CACHE_HOME:-${HOME:-}/.cache}/pcomm/fortran/${key%% *}
  if [[ ! -e $folder/mpi.mod ]]; then
    # Several compilations may be here at once, so the file appears only when it is whole.
    mkdir -p "$folder" && scratch=$(mktemp -d "$folder/XXXXXX") || return
    "${command[@]}" -fsyntax-only "-I$root/include" "-J$scratch" "$home/mpi.F90" >&2 </dev/null &&
      mv -f "$scratch/mpi.mod" "$folder/" || status=$?
    rm -r "$scratch"
  fi
  echo "$folder"
  return "$status"
}

add_fortran() {
  local version folder
  if [[ $library == mpi_abi ]]; then
    echo "mpifort: the Fortran bindings have only MPICH's ABI; leave out -mpi-abi" >&2
    exit 2
  fi
  libraries=(-lmpifort "${libraries[@]}")
  version=$("${command[@]}" --version 2>/dev/null) || return 0
  if folder=$(module_folder "$version"); then
    includes=("$folder" "${includes[@]}")
  else
    echo "mpifort: cannot make the module 'mpi' for '$compiler', so only mpif.h will work" >&2
  fi
  # With mpif.h, one subroutine takes buffers of many types. Since version 10, gfortran calls that an error.
  [[ ! $version =~ ^GNU\ Fortran.*\)\ [1-9][0-9]\. ]] || compile_flags+=(-fallow-argument-mismatch)
}

include=$root/include library=mpi query='' links=true has_input=false arguments=()
(($# > 0)) || set -- -help
for argument; do
  case $argument in
    -mpi-abi | -mpi_abi) include=$root/include/mpi_abi library=mpi_abi ;;
    "$option"=*) compiler=${argument#*=} ;;
    -help | -show | -compile[-_]info | -link[-_]info | -show-*-info | -showme* | --showme*) query=${argument/#--/-} ;;
    *)
      arguments+=("$argument")
      case $argument in
        -c | -E | -M | -MM | -S | -fsyntax-only) links=false ;;
        # The typed interface and MPI must share an engine.
        -lpcomm) [[ $library != mpi ]] || library=pcomm_mpi ;;
        - | -l* | [!-]*) has_input=true ;;
      esac
      ;;
  esac
done

read -ra command <<<"$compiler"
includes=("$include") libraries=("-l$library") compile_flags=()
[[ ${self##*/} != mpifort ]] || add_fortran
compile_flags+=("${includes[@]/#/-I}")
link_flags=("-L$root/lib" "-Wl,-rpath,$root/lib" "${libraries[@]}")
[[ $root != *,* ]] || link_flags=("-L$root/lib" -Xlinker "-rpath=$root/lib" "${libraries[@]}")

command+=("${compile_flags[@]}" "${arguments[@]}")
# With no input, as in `mpicc -v`, a library would make the compiler link.
[[ $query != -compile?info && $links == true && ($has_input == true || -n $query) ]] && command+=("${link_flags[@]}")

case $query in
  '') exec "${command[@]}" ;;
  -help) usage ;;
  -show | -showme | -compile?info | -link?info) show "${command[@]}" ;;
  -showme:compile | -show-compile-info) show "${compile_flags[@]}" ;;
  -showme:link | -show-link-info) show "${link_flags[@]}" ;;
  -showme:incdirs) show "${includes[@]}" ;;
  -showme:libdirs) show "$root/lib" ;;
  *)
    echo "${self##*/}: there is no query '$query'; see '${self##*/} -help'" >&2
    exit 2
    ;;
esac
