#!/usr/bin/env bash
# More seeds, and proof that each safeguard is missed when it is taken out.
set -euo pipefail

# It runs on a virtual clock, so it can make do with the time that other steps leave.
nice -n 19 npm run simulate -- --seed 101 --schedules 300 --no-scripted
nice -n 19 node dist/test/simulator/main.js --must-catch --schedules 0 --jobs 1
