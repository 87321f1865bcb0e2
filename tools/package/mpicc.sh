#!/usr/bin/env bash
# Compiles and links against pcomm's MPI. This one file is installed under the name of each language's wrapper.
set -euo pipefail

self=$(realpath -- "$0")
root=${self%/*/*}

case ${self##*/} in
  mpicc) compiler=${MPICH_CC:-gcc} variable=MPICH_CC option=-cc ;;
  mpicxx) compiler=${MPICH_CXX:-g++} variable=MPICH_CXX option=-cxx ;;
esac

usage() {
  cat <<END
Usage: ${self##*/} [FLAG...] FILE...

Runs '$compiler' with the flags for pcomm's MPI. It takes that compiler's flags, and these:

  -mpi-abi          Uses the standard ABI of MPI 5.0, and not MPICH's.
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
compile_flags=("-I$include")
link_flags=("-L$root/lib" "-Wl,-rpath,$root/lib" "-l$library")
[[ $root != *,* ]] || link_flags=("-L$root/lib" -Xlinker "-rpath=$root/lib" "-l$library")

command+=("${compile_flags[@]}" "${arguments[@]}")
# With no input, as in `mpicc -v`, a library would make the compiler link.
[[ $query != -compile?info && $links == true && ($has_input == true || -n $query) ]] && command+=("${link_flags[@]}")

case $query in
  '') exec "${command[@]}" ;;
  -help) usage ;;
  -show | -showme | -compile?info | -link?info) show "${command[@]}" ;;
  -showme:compile | -show-compile-info) show "${compile_flags[@]}" ;;
  -showme:link | -show-link-info) show "${link_flags[@]}" ;;
  -showme:incdirs) show "$include" ;;
  -showme:libdirs) show "$root/lib" ;;
  *)
    echo "${self##*/}: there is no query '$query'; see '${self##*/} -help'" >&2
    exit 2
    ;;
esac
