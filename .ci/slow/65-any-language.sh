#!/usr/bin/env bash
# Plain generated clients in Python, Go and PHP, grpcurl, and the README's examples, against a real gateway.
set -euo pipefail

.ci/apt-install curl protobuf-compiler protobuf-compiler-grpc php-cli php-google-protobuf
examples=$PWD/examples/any-language
tools=$(mktemp -d)
trap 'wait; rm -rf "$tools"' EXIT
export PATH=$tools/python/bin:$PATH:$tools/grpcurl/bin

prepare_python() {
  python3 -m venv "$tools/python"
  hash -r
  cd "$examples/python"
  pip install --quiet --disable-pip-version-check --no-compile -r requirements-dev.txt
  ../generate.sh python
}

prepare_go() {
  cd "$examples/go"
  ../generate.sh go
  go build -o example .
}

prepare_php() {
  .ci/build-php-grpc "$tools/php"
  echo "extension=$tools/php/src/php/ext/grpc/modules/grpc.so" >"$tools/php/grpc.ini"
  echo "include_path=.:$tools/php/src/php/lib:/usr/share/php" >>"$tools/php/grpc.ini"
  cd "$examples/php"
  ../generate.sh php
}

prepare_grpcurl() {
  command -v grpcurl >/dev/null || micromamba create --quiet --yes -p "$tools/grpcurl" -c conda-forge grpcurl
}

preparing=()
for language in python go php grpcurl; do
  "prepare_$language" &
  preparing+=($!)
done
for job in "${preparing[@]}"; do wait "$job"; done

# The leading colon adds to PHP's own folder of settings.
PHP_INI_SCAN_DIR=":$tools/php" npm run test:extended -- test/extended/any-language
