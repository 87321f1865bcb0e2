#!/busybox sh
# shellcheck shell=dash
# The first process of an emulated host. It makes this machine's files the host's own, under a layer
# in memory that takes the changes, and hands over to guest_host.sh.
set -e

while read -r module; do /busybox insmod "/modules/$module"; done </modules/order

options=trans=virtio,version=9p2000.L,msize=512000
/busybox mkdir /lower /changes /new
/busybox mount -t 9p -o "$options,ro,cache=loose" root /lower
/busybox mount -t tmpfs changes /changes
/busybox mkdir /changes/upper /changes/work
/busybox mount -t overlay -o lowerdir=/lower,upperdir=/changes/upper,workdir=/changes/work root /new

/busybox mount -t proc proc /new/proc
/busybox mount -t sysfs sysfs /new/sys
/busybox mount -t devtmpfs dev /new/dev
/busybox mount -t tmpfs run /new/run
/busybox mkdir /new/dev/shm /new/dev/pts /new/run/job
/busybox mount -t tmpfs shm /new/dev/shm
/busybox mount -t devpts pts /new/dev/pts
/busybox ln -s /proc/self/fd /new/dev/fd
for stream in 0:in 1:out 2:err; do /busybox ln -s "fd/${stream%:*}" "/new/dev/std${stream#*:}"; done
/busybox mount -t 9p -o "$options" job /new/run/job
/busybox cp /busybox /new/run/busybox
exec /busybox switch_root /new /bin/bash /run/job/host
