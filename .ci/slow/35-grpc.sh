#!/usr/bin/env bash
# The transport's slow tests: limits under a memory cap, short connections, a rolling restart, curl and Hold.
set -euo pipefail

.ci/apt-install curl haproxy iproute2 nginx procps
npx vitest run --project extended --maxWorkers=1 test/extended/grpc
