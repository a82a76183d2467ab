#!/usr/bin/env bash
# The scripted schedules and a seeded slice, and proof that each safeguard is missed when it is taken out.
set -euo pipefail

npm run simulate -- --seed 1 --schedules 400
node dist/simulator/main.js --must-catch --schedules 0 --jobs 1
