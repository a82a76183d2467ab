#!/usr/bin/env bash
# What depends on how Redis behaves, again on Redis 6.0, 6.2, a current Redis and Valkey.
# Also the restrictions of managed services, odd replicas and slow DNS.
set -euo pipefail

.ci/apt-install iproute2 nftables

# Its arguments are a server, and a topology for the fault harness.
on_server() {
  FENCELINE_TEST_REDIS_SERVER=$(.ci/other-redis "$1")
  export FENCELINE_TEST_REDIS_SERVER
  "$FENCELINE_TEST_REDIS_SERVER" --version
  # Both spend most of their time waiting for recovery windows.
  node dist/test/faults/main.js --seed 1 --with none --topology "$2" --only eviction,stale-replica,flush --faults 2 &
  local faults=$!
  npx vitest run --project main test/redis/{access,cluster,epochs,format,memory,merging,parking,replicas,state-machine}.test.ts
  # Each version has its own way to say that a replica has never synced.
  npx vitest run --project extended test/extended/redis/candidates.test.ts -t "1 replicas grants while|restarted"
  wait "$faults"
}

npx vitest run --project extended test/extended/redis

(on_server redis-6.0 sentinel)
# Redis 6.2 differs from its neighbours only in its ACL. `on_server redis-6.2 cluster` runs all of it.
FENCELINE_TEST_REDIS_SERVER=$(.ci/other-redis redis-6.2) npx vitest run --project main test/redis/access.test.ts
(on_server redis-server standalone)
(on_server valkey-server cluster)
