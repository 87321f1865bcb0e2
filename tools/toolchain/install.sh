# shellcheck shell=bash
# Installs pinned tools into the user's cache, without root. Source this file.
# Each function prints the folder that it made, and does its work only once.

toolchain_dir=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
cache_dir=${PCOMM_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/pcomm}

die() {
  echo "pcomm: $*" >&2
  exit 1
}

# install_once FOLDER COMMAND...: runs `COMMAND... FOLDER` unless an earlier run finished.
install_once() {
  local folder=$1
  shift
  if [[ ! -e $folder.done ]]; then
    mkdir -p "$cache_dir" || die "cannot create $cache_dir; set PCOMM_CACHE to a folder that you can write"
    (
      flock 9
      [[ -e $folder.done ]] && exit
      echo "pcomm: installing $folder (first run only)"
      rm -rf "$folder"
      "$@" "$folder" && touch "$folder.done"
    ) 9>"$folder.lock" >&2 </dev/null || die "could not install $folder"
  fi
  echo "$folder"
}

create_conda_prefix() {
  local lock=$1 prefix=$2 client packages
  client=$(type -P micromamba mamba conda | head -n 1)
  [[ -n $client ]] || die "no conda client found; put micromamba, mamba or conda on PATH"
  mapfile -t packages < <(grep -v '^#' "$lock")
  "$client" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "${packages[@]}" &&
    keep_licences "$prefix" && pin_abseil_layout "$prefix"
}

# The notices stay in the client's own cache, which may be cleaned before a bundle needs them.
keep_licences() {
  local record notices
  for record in "$1"/conda-meta/*.json; do
    notices=$(sed -nE 's|^ *"extracted_package_dir": "(.*)",?$|\1/info/licenses|p' "$record")
    [[ ! -d $notices ]] || cp -r "$notices" "${record%.json}.licenses" || return
  done
}

# Under a sanitizer, Abseil's headers would lay their containers out otherwise than its prebuilt
# libraries do. options.h is where a packager says what those were built with.
pin_abseil_layout() {
  local options=$1/include/absl/base/options.h
  [[ ! -e $options ]] ||
    sed -i '/^#define ABSL_BASE_OPTIONS_H_/a#ifndef NDEBUG_SANITIZER\n#define NDEBUG_SANITIZER\n#endif' "$options"
}

# conda_prefix NAME: the packages of NAME.lock.
conda_prefix() {
  local lock=$toolchain_dir/$1.lock
  install_once "$cache_dir/$1-$(sha256sum <"$lock" | cut -c 1-12)" create_conda_prefix "$lock"
}

# private_apt FOLDER COMMAND ARGUMENT...: runs apt-get or apt-cache in FOLDER, with package lists of its
# own there. The system's may be missing, and only root can update them.
private_apt() {
  local folder=$1 command=$2
  shift 2
  mkdir -p "$folder/lists/partial" &&
    env --chdir="$folder" "$command" -o "Dir::State::Lists=$folder/lists" -o "Dir::Cache=$folder" \
      -o "APT::Sandbox::User=$(id -un)" -o APT::Update::Post-Invoke::= -o Debug::NoLocking=true "$@"
}

# unpack_packages FOLDER PACKAGE...: unpacks Debian's packages there. `private_apt FOLDER/apt` must
# have had an update.
unpack_packages() {
  local folder=$1 package
  shift
  private_apt "$folder/apt" apt-get -qq download "$@" || return
  for package in "$folder"/apt/*.deb; do
    dpkg-deb --extract "$package" "$folder" || return
  done
  rm -rf "$folder/apt"
}

unpack_bazel_rules() {
  local prefix=$1 folder=$2 install_base
  type -P apt-get dpkg-deb >/dev/null ||
    die "apt-get is needed to fetch Bazel's C++ rules; on other systems use Bazelisk (docs/bazel.md)"
  private_apt "$folder/apt" apt-get -qq update && unpack_packages "$folder" bazel-rules-cc bazel-skylib &&
    mv "$folder/usr/share/bazel/rules/cc" "$folder/rules_cc" &&
    mv "$folder/usr/share/bazel/tools/skylib" "$folder/bazel_skylib" &&
    mkdir -p "$folder"/{rules_cc/cc/common,rules_python/python,rules_shell/shell} || return
  # Bazel 7 has these names built in. Later releases have them only in files like these.
  touch "$folder"/{rules_cc/cc/common/BUILD,rules_python/{WORKSPACE,python/BUILD},rules_shell/{WORKSPACE,shell/BUILD}}
  printf 'built_in = struct(cc_common = cc_common, CcInfo = CcInfo)\n' >"$folder/rules_cc/cc/common/built_in.bzl"
  printf 'load(":built_in.bzl", "built_in")\n%s = built_in.%s\n' cc_common{,} >"$folder/rules_cc/cc/common/cc_common.bzl"
  printf 'load(":built_in.bzl", "built_in")\n%s = built_in.%s\n' CcInfo{,} >"$folder/rules_cc/cc/common/cc_info.bzl"
  printf '%s = native.%s\n' py_binary{,} py_test{,} >"$folder/rules_python/python/defs.bzl"
  printf '%s = native.%s\n' sh_test{,} >"$folder/rules_shell/shell/sh_test.bzl"
  # Only the package's own install base has a sandbox that finds its shared libraries.
  install_base=("$prefix"/share/bazel/install/*/)
  ln -s "${install_base[0]}" "$folder/pcomm_install_base"
  # Bazel's sandbox has a /tmp of its own, which would hide the libraries.
  touch "$folder/bazelrc"
  [[ $cache_dir != /tmp/* ]] || echo "common \"--sandbox_add_mount_pair=$cache_dir\"" >"$folder/bazelrc"
}

# bazel_rules PREFIX: the rule sets that the Bazel there would otherwise download, a bazelrc, and the
# install base by which tools/starlark/offline_rules.bzl finds the rule sets.
bazel_rules() {
  install_once "$1-rules-1" unpack_bazel_rules "$1"
}

copy_pch_clang() {
  local folder=$1
  install -D "$toolchain_dir/pch_clang.sh" "$folder/clang" &&
    echo "build:pch \"--repo_env=CC=$folder/clang\" \"--sandbox_writable_path=$folder\"" >"$folder/bazelrc"
}

# pch_clang: a copy of pch_clang.sh, and a bazelrc whose --config=pch selects it.
pch_clang() {
  install_once "$cache_dir/pch-$(sha256sum <"$toolchain_dir/pch_clang.sh" | cut -c 1-12)" copy_pch_clang
}
