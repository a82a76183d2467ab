#!/usr/bin/env bash
# Rolling upgrades from earlier releases, which it builds from the git history, and moves to another Redis.
set -euo pipefail

.ci/apt-install git
npx vitest run --project extended test/extended/upgrade
