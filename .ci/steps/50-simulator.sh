#!/usr/bin/env bash
# The scripted schedules and a few seeds.
set -euo pipefail

# It runs on a virtual clock, so it can make do with the time that other steps leave.
nice -n 19 npm run simulate -- --seed 1 --schedules 100
