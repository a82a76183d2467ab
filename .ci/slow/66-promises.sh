#!/usr/bin/env bash
# One holder through deploys, late gateways and failovers, and no lock left held by nobody.
set -euo pipefail

.ci/apt-install gcc libc6-dev redis-tools
npx vitest run --project extended test/extended/promises
