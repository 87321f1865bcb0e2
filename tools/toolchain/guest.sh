# shellcheck shell=bash
# Makes the kernel and the first file system of tools/softroce's hosts, from Debian's packages.

# shellcheck source=tools/toolchain/install.sh
source "$(dirname "${BASH_SOURCE[0]}")/install.sh"

readonly guest_kernel=${SOFTROCE_KERNEL:-linux-image-amd64}
readonly guest_modules=(virtio_pci virtio_console virtio_net 9pnet_virtio 9p overlay crc32_generic veth
  bridge sch_netem ib_uverbs rdma_rxe)

# copy_guest_modules FROM TO: also writes TO/order, in which each module follows those that it needs.
copy_guest_modules() {
  local from=$1 to=$2 module file name
  mkdir -p "$to"
  for module in "${guest_modules[@]}"; do
    # A line lists a module and then what it needs, the deepest last. One that is built in has no line.
    grep -E "/${module//_/[_-]}\.ko[.a-z]*:" "$from/modules.dep" | tr -d : | tr ' ' '\n' | tac || true
  done | awk 'NF && !seen[$0]++' | while read -r file; do
    name=$(basename "${file%.xz}")
    xz -dcf "$from/$file" >"$to/$name" && echo "$name" >>"$to/order" || return
  done
}

make_guest_image() {
  local folder=$1 unpacked=$1/unpacked root=$1/root package busybox version
  private_apt "$unpacked/apt" apt-get -qq update || return
  # A name without a version stands for the package that it depends on.
  package=$(private_apt "$unpacked/apt" apt-cache depends "$guest_kernel" |
    awk '$1 == "Depends:" && $2 ~ /^linux-image-/ { print $2 }')
  unpack_packages "$unpacked" "${package:-$guest_kernel}" busybox-static || return
  [[ -d $unpacked/lib/modules ]] || ln -s usr/lib "$unpacked/lib"
  busybox=$(find "$unpacked" -type f -path '*/bin/busybox')
  version=$(ls "$unpacked/lib/modules")
  "$busybox" depmod -b "$unpacked" "$version" &&
    copy_guest_modules "$unpacked/lib/modules/$version" "$root/modules" &&
    cp "$unpacked/boot/vmlinuz-$version" "$folder/kernel" &&
    cp "$busybox" "$root/busybox" && install "$toolchain_dir/guest_init.sh" "$root/init" &&
    (cd "$root" && find . | ./busybox cpio -o -H newc -R 0:0 2>/dev/null) >"$folder/initramfs" &&
    rm -rf "$unpacked" "$root"
}

# Prints the folder that holds `kernel` and `initramfs`.
guest_image() {
  local digest
  digest=$(cat "$toolchain_dir"/guest{,_init}.sh | sha256sum | cut -c 1-12)
  install_once "$cache_dir/$guest_kernel-$digest" make_guest_image
}
