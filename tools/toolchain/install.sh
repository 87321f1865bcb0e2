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
  "$client" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "${packages[@]}"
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
  local folder=$1
  type -P apt-get dpkg-deb >/dev/null ||
    die "apt-get is needed to fetch Bazel's C++ rules; on other systems use Bazelisk (docs/bazel.md)"
  private_apt "$folder/apt" apt-get -qq update && unpack_packages "$folder" bazel-rules-cc bazel-skylib &&
    mkdir -p "$folder/rules_python/python" || return
  # Bazel's own packages load these two names from rules_python, and use nothing else of it.
  touch "$folder/rules_python/WORKSPACE" "$folder/rules_python/python/BUILD"
  printf '%s = native.%s\n' py_binary py_binary py_test py_test >"$folder/rules_python/python/defs.bzl"
  cat >"$folder/bazelrc" <<EOF
common --noenable_bzlmod
common "--override_repository=rules_cc=$folder/usr/share/bazel/rules/cc"
common "--override_repository=bazel_skylib=$folder/usr/share/bazel/tools/skylib"
common "--override_repository=rules_python=$folder/rules_python"
EOF
  # Bazel's sandbox has a /tmp of its own, which would hide the libraries.
  [[ $cache_dir != /tmp/* ]] || echo "common \"--sandbox_add_mount_pair=$cache_dir\"" >>"$folder/bazelrc"
}

# bazel_rules: the rule sets that Bazel would otherwise download, and a bazelrc that selects them.
bazel_rules() {
  install_once "$cache_dir/bazel-rules-3" unpack_bazel_rules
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
