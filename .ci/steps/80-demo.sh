#!/usr/bin/env bash
# The demo fails by itself where a sale doesn't end as it states. The README must show what it prints.
set -euo pipefail

without_counts() { sed -E 's/[0-9.]+/N/g'; }

printed=$(npm run --silent demo)
echo "$printed"
diff <(without_counts <<<"$printed") <(sed -n '/^\$ npm run demo/,/^```/p' README.md | sed '1d;$d' | without_counts)
