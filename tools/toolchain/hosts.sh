# shellcheck shell=bash
# Network namespaces that stand in for three hosts, for launchers other than pcomm's own. It needs iproute2.

# exec_in_namespaces COMMAND...: replaces this shell by a command that may call make_hosts.
exec_in_namespaces() {
  local as_root=()
  ((EUID == 0)) || as_root=(--user --map-root-user)
  PATH=$PATH:/usr/sbin exec unshare "${as_root[@]}" --net --mount --uts "$@"
}

# make_hosts FOLDER: host1 is this namespace. `FOLDER/on HOST COMMAND` reaches host2 and host3, as ssh would.
make_hosts() {
  local scratch=$1
  mount -t tmpfs tmpfs /run
  mount -t sysfs sysfs /sys
  hostname host1
  printf '127.0.0.1 localhost\n10.0.0.1 host1\n10.0.0.2 host2\n10.0.0.3 host3\n' >"$scratch/hosts"
  printf '%s many\n' 10.0.0.1 127.0.0.1 ::1 >>"$scratch/hosts"
  mount --bind "$scratch/hosts" /etc/hosts
  # UCX passes over a bridge, so this host too needs a link to it.
  ip -batch - <<'END'
link set lo up
link add switch up type bridge
link add to1 up master switch type veth peer name eth0
link set eth0 up
address add 10.0.0.1/24 dev eth0
END
  local host
  for host in 2 3; do
    ip netns add "host$host"
    ip link add "to$host" up master switch type veth peer name eth0 netns "host$host"
    ip -netns "host$host" -batch - <<<$'link set lo up\nlink set eth0 up\n'"address add 10.0.0.$host/24 dev eth0"
  done
  cat >"$scratch/on" <<'END'
#!/bin/sh
host=$1
shift
exec ip netns exec "$host" unshare --uts env -i PATH="$PATH" HOME="$HOME" sh -c "hostname $host; $*"
END
  chmod +x "$scratch/on"
}
