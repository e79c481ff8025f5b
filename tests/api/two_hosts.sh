#!/usr/bin/env bash
# A launcher that runs its ranks on two pretend hosts, each a network namespace with a name of its
# own. They and their bridge lie inside another namespace, so this machine's network is untouched.
# Usage: unshare --map-root-user --net --mount two_hosts.sh RANKS PROGRAM
set -euo pipefail

# mpirun calls it again in place of ssh.
if [[ $1 == 10.0.0.* ]]; then
    host=host${1##*.}
    shift
    exec ip netns exec "$host" unshare --uts sh -c "hostname $host; $*"
fi

mount -t tmpfs none /run
ip link set lo up
ip link add hub type bridge
ip address add 10.0.0.1/24 dev hub
ip link set hub up
for number in 2 3; do
    ip netns add "host$number"
    ip link add "to$number" type veth peer name eth0 netns "host$number"
    ip link set "to$number" master hub up
    ip -n "host$number" address add "10.0.0.$number/24" dev eth0
    ip -n "host$number" link set eth0 up
    ip -n "host$number" link set lo up
done
exec mpirun --allow-run-as-root --bind-to none --map-by node --host 10.0.0.2:2,10.0.0.3:2 \
    --mca plm_rsh_agent "$0" --mca plm_rsh_no_tree_spawn 1 --mca btl self,tcp --mca rtc ^hwloc \
    --mca odls_base_sigkill_timeout 0 -n "$@"
