#!/usr/bin/env bash
# The Python client under threads, gevent, asyncio, forks, Django and Celery, and beside redis-py's lock.
set -euo pipefail

.ci/apt-install postgresql python3-venv
node scripts/setup.mjs
tools=$(mktemp -d)
trap 'rm -rf "$tools"' EXIT

python3 -m venv "$tools"
export PATH=$tools/bin:$PATH
cd client/python
pip install --quiet --disable-pip-version-check --no-compile --requirement requirements-dev.txt --editable .
pytest --quiet -m 'not slow'
