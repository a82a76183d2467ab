#!/usr/bin/env bash
# The tests that depend on how Redis behaves, again on a current Redis and on Valkey.
set -euo pipefail

for server in redis-server valkey-server; do
  prefix="${XDG_CACHE_HOME:-$HOME/.cache}/fenceline/$server"
  [[ -x "$prefix/bin/$server" ]] || micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "$server"
  "$prefix/bin/$server" --version
  FENCELINE_TEST_REDIS_SERVER="$prefix/bin/$server" npx vitest run --project main \
    test/redis/{access,cluster,epochs,format,memory,merging,replicas,state-machine}.test.ts
done
