#!/usr/bin/env bash
# The action of pcomm_bundle: pack.sh ARCHIVE MANIFEST PREFIX. The manifest's lines are
# "file SOURCE PATH" or "repository FOLDER", with tabs.
set -euo pipefail
umask 022
# shellcheck source=tools/package/carry.sh
source "$(dirname "$0")/carry.sh"

readonly archive=$1 manifest=$2 prefix=$3
name=$(basename "$archive" .tar)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
root=$scratch/$name

while IFS=$'\t' read -r kind source path; do
  if [[ $kind == file ]]; then
    place "$source" "$path"
  else
    keep_notices "${source##*/}" "$source"/{LICEN[CS]E,COPYING,NOTICE}* || true
  fi
done <"$manifest"
carry_ucx

# The same inputs give the same bytes, so that an image's layer stays cached.
tar --create --file="$archive" --directory="$scratch" --sort=name --mtime=@0 --owner=0 --group=0 \
  --numeric-owner --mode=go+rX,go-w -- "$name"
