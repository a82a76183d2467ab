#!/usr/bin/env bash
# The Python client, installed from outside the checkout, on the oldest and the newest Python that upstream supports.
set -euo pipefail

.ci/apt-install haproxy nginx postgresql
node scripts/setup.mjs
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

for version in 3.11 3.15; do
  python=$scratch/$version/bin/python
  micromamba create --quiet --yes --prefix "$scratch/$version" --channel conda-forge "python=$version" pip
  cp -r client/python "$scratch/source"
  "$python" -m pip install --quiet --root-user-action ignore --requirement client/python/requirements-dev.txt "$scratch/source"
  rm -r "$scratch/source"
  (cd "$scratch" && "$python" -c 'import fenceline, importlib.resources as r; assert (r.files(fenceline) / "py.typed").is_file()')
  "$python" -m pytest --quiet client/python
done

FENCELINE_TEST_PYTHON=$python npm run conformance -- -t '^(python|asyncio) '
# Shows that the benchmark still runs and loses no update. It judges no speed.
"$python" client/python/bench/run.py --seconds 0.3 --rounds 1
