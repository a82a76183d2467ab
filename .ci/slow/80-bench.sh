#!/usr/bin/env bash
# Shows that the benchmark's scenarios and the soak still run, and keep exclusion. It judges no speed.
set -euo pipefail

.ci/apt-install etcd-server
out=$(mktemp -d)
trap 'wait; rm -rf "$out"' EXIT
smoke=(node dist/bench/main.js --rounds 1 --seconds 0.15 --scale 0.01)

# These mostly wait for processes to start, so they run side by side.
{
  node dist/bench/main.js --soak 3 --out "$out/soak"
  "${smoke[@]}" --only hot-lock-replica,one-caller --baseline HEAD --out "$out/baseline"
} &
soak=$!
"${smoke[@]}" --only replicas,three-gateways,crowded,queue,readers,recovery,joining,watch-delay,watched,modes,acquire-all \
  --out "$out/alone" &
alone=$!
"${smoke[@]}" --only own-names,one-name,unary,greedy,connecting,idle-waiters,listing --out "$out/peers"
wait "$soak"
wait "$alone"

# The benchmark skips etcd if it is missing.
grep -q '^| etcd' "$out/peers/benchmark.md"
test -s "$out/peers/benchmark.svg"
