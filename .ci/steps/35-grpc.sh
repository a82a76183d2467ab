#!/usr/bin/env bash
# The transport's slow tests: limits under a memory cap, short connections, a rolling restart and curl.
set -euo pipefail

.ci/apt-install curl procps
npx vitest run --project extended --maxWorkers=1 test/extended/grpc
