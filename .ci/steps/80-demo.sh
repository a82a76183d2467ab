#!/usr/bin/env bash
# The demo fails by itself where a sale doesn't end as it states.
set -euo pipefail

npm run demo
