#!/usr/bin/env bash
# A short seeded slice of the fault harness, and proof that it can fail.
set -euo pipefail

.ci/apt-install iproute2 nftables php-cli
source .ci/java.sh

faults() { node dist/test/faults/main.js --seed 1 "$@"; }

faults --must-catch --subject set-nx,redlock,no-replay,no-confirmation --topology sentinel --only flush,partition
# Here the two mutants of the queue show only if a request wins a race. The simulator always catches them.
faults --must-catch --subject no-timer,no-undo --topology standalone --only freeze-gateway --faults 6 &
faults --must-catch --subject no-wait --topology standalone --only late-after-restart --faults 2
wait $!

faults --faults 6
combined=deploy-then-loss,release-then-snapshot,kill-gateway-and-redis,kill-gateway-and-primary
faults --with none --only "$combined,late-after-restart,late-after-promotion"
