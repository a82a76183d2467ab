#!/usr/bin/env bash
set -euo pipefail

.ci/apt-install python3-venv
tools=$(mktemp -d)
trap 'rm -rf "$tools"' EXIT

python3 -m venv "$tools"
export PATH=$tools/bin:$PATH
pip install --quiet --disable-pip-version-check --no-compile 'ruff~=0.17.8' 'mypy~=2.5' 'django-stubs~=6.1' 'redis~=8.2'

folders=(client/python test/conformance/drivers/python examples/celery examples/many-languages/python)
ruff check --no-cache --config client/python/ruff.toml "${folders[@]}"
ruff format --no-cache --diff --config client/python/ruff.toml "${folders[@]}"
cd client/python
mypy --cache-dir "$tools/mypy"
