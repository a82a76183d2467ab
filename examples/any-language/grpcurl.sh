#!/usr/bin/env bash
# Holds, inspects and releases a lock by hand: grpcurl.sh
# It needs no .proto file, since the gateway describes itself through reflection.
set -euo pipefail

call() {
  grpcurl -plaintext -d "$2" "${FENCELINE_ADDRESS:-127.0.0.1:50051}" "fenceline.v1.LockService/$1"
}
token=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
lease="\"name\": \"report:daily\", \"lease_token\": \"$token\""

call Hold "{\"acquire\": {$lease, \"ttl_ms\": 3000, \"wait_ms\": 5000, \"owner\": \"grpcurl\"}}" | {
  read -r _ # The grant has begun to arrive.
  sleep 4   # Stands for work that outlasts the lease.
  call Inspect "{$lease}"
  call Release "{$lease}"
  cat >/dev/null # The release ends the Hold.
}
