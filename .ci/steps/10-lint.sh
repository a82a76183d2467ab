#!/usr/bin/env bash
# TypeScript, Lua, the shell scripts and the contract.
set -euo pipefail

.ci/apt-install git lua-check shellcheck
npm ci --ignore-scripts
npm run lint
luacheck --quiet server/redis/lua examples/flash-sale
git ls-files -z .ci '*.sh' | xargs -0 shellcheck --external-sources

rm -rf proto/generated
npm run --silent generate
if [[ -n "$(git status --porcelain proto/generated)" ]]; then
  echo "proto/generated is stale: run 'npm run generate' and commit the result" >&2
  exit 1
fi
