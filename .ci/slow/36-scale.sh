#!/usr/bin/env bash
set -euo pipefail

npx vitest run --project extended test/extended/scale test/extended/simulator
