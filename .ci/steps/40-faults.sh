#!/usr/bin/env bash
# A short seeded slice of the fault harness, and proof that it can fail.
set -euo pipefail

.ci/apt-install iproute2 nftables

node dist/faults/main.js --seed 1 --topology sentinel --only flush,partition \
  --subject set-nx,redlock,no-replay,no-confirmation --must-catch
node dist/faults/main.js --seed 1 --topology standalone --only flush,freeze-gateway,delay-messages --faults 6 \
  --subject no-timer,no-undo,queue-jump,reversed-queue --must-catch
node dist/faults/main.js --seed 1 --faults 12
