# shellcheck shell=bash
# Gives an emulated host its cards, and runs its ranks. /run/job is shared with tools/softroce, and
# the kernel's command line sets `host`.
# shellcheck disable=SC2154  # The settings and the kernel assign them.
set -euo pipefail
export PATH=/usr/sbin:/usr/bin:/sbin:/bin HOME=/tmp
trap 'touch /run/job/failed' EXIT
# shellcheck source=/dev/null
source /run/job/settings

for index in "${!writable[@]}"; do
  /run/busybox mount -t 9p -o trans=virtio,version=9p2000.L,msize=512000 "writable$index" "${writable[index]}"
done
echo "host$host" >/proc/sys/kernel/hostname
echo 1 >/proc/sys/net/ipv6/conf/all/disable_ipv6

# The names and addresses are those of `pcomm run --hosts`.
{
  echo link set lo up
  for ((rail = 0; rail < rails; ++rail)); do
    if ((hosts == 1)); then
      echo "link add eth$rail mtu 9000 type veth peer name end$rail mtu 9000"
      echo "link set end$rail up"
    fi
    echo "address add 10.$rail.0.$((host + 1))/16 dev eth$rail"
    echo "link set eth$rail up"
  done
} | ip -batch -
for ((rail = 0; rail < rails; ++rail)); do rdma link add "rxe$rail" type rxe netdev "eth$rail"; done
chmod 666 /dev/infiniband/*
ulimit -l unlimited

run_rank() {
  local code=0
  # A single rank is a plain process, which may launch ranks of its own.
  ((ranks == 1)) || export RANK=$1 WORLD_SIZE=$ranks MASTER_ADDR=10.0.0.1
  bash /run/job/rank </dev/null || code=$?
  echo "$code" >"/run/job/new$1"
  mv "/run/job/new$1" "/run/job/code$1"
}

run_ranks() {
  local rank
  for ((rank = 0; rank < ranks; ++rank)); do
    ((rank * hosts / ranks != host)) || run_rank "$rank" &
  done
  wait
}

# A port can be opened only once, so a pipe stands before each.
ports=(/dev/vport*p1 /dev/vport*p2)
{ run_ranks 2>&1 >&3 3>&- | cat >"${ports[1]}" 3>&-; } 3>&1 | cat >"${ports[0]}"
touch "/run/job/drained$host"
# The other host's ranks may still need answers from this kernel.
sleep infinity
