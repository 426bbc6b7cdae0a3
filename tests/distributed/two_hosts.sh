#!/usr/bin/env bash
# Trains in two network namespaces that share only a virtual cable, and compares the weights with
# one process's. It needs root, iproute2, and `python` and `mpiexec` from the project's .venv.
set -euo pipefail
train=$(realpath "$(dirname "$0")/programs/train.py")
folder=$(mktemp -d)
trap 'ip netns delete oars-10.9.0.1; ip netns delete oars-10.9.0.2; rm -rf "$folder"' EXIT

ip netns add oars-10.9.0.1
ip netns add oars-10.9.0.2
ip link add cable netns oars-10.9.0.1 type veth peer name cable netns oars-10.9.0.2
for host in 10.9.0.1 10.9.0.2; do
  ip -n "oars-$host" address add "$host/24" dev cable
  ip -n "oars-$host" link set cable up
  ip -n "oars-$host" link set lo up
done

cd "$folder"
python -m oars "$train"
mv weights.0 alone
# In the place of ssh.
printf '#!/bin/sh\nhost=$1; shift; exec ip netns exec "oars-$host" sh -c "$*"\n' > enter
chmod +x enter
ip netns exec oars-10.9.0.1 mpiexec -launcher rsh -launcher-exec "$folder/enter" -iface cable \
  -hosts 10.9.0.1,10.9.0.2 -n 2 -genv UCX_TLS tcp,self python -m oars "$train"

echo "bytes sent over the cable: $(ip netns exec oars-10.9.0.1 cat /sys/class/net/cable/statistics/tx_bytes)"
python - <<'CODE'
import oars

alone, *ranks = map(oars.load, ["alone", "weights.0", "weights.1"])
gaps = [(rank[way][k] - v).abs().max().item() for rank in ranks for way in alone for k, v in alone[way].items()]
print(f"largest difference from one process: {max(gaps):.1e}")
assert all(gap <= 1e-5 for gap in gaps)
CODE
