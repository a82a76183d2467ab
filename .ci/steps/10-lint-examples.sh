#!/usr/bin/env bash
# The examples in Python and Go.
set -euo pipefail

.ci/apt-install protobuf-compiler python3-venv
tools=$(mktemp -d)
trap 'rm -rf "$tools"' EXIT

python3 -m venv "$tools"
export PATH=$tools/bin:$PATH
cd examples/any-language/python
pip install --quiet --disable-pip-version-check --no-compile -r requirements-dev.txt
../generate.sh python
ruff check --no-cache example.py
ruff format --no-cache --diff example.py
mypy --cache-dir "$tools/mypy" example.py

cd ../go
../generate.sh go
diff main.go <(gofmt main.go)
go mod tidy -diff
go vet .
