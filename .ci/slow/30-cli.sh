#!/usr/bin/env bash
# The command at a real terminal, and the TypeScript client's slow tests.
set -euo pipefail

.ci/apt-install bsdutils

FENCELINE_TEST_OLD_REDIS_SERVER=$(.ci/other-redis redis-6.0)
export FENCELINE_TEST_OLD_REDIS_SERVER
npx vitest run --project extended --maxWorkers=2 test/extended/{cli,client}
