#!/usr/bin/env bash
# The set-up of a fresh clone, the release, and each package as users install it.
set -euo pipefail

source .ci/java.sh
.ci/apt-install composer git php-cli php-zip python3-pip python3-venv

npx vitest run --project extended --maxWorkers=2 test/extended/packaging
