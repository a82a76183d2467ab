#!/usr/bin/env bash
# A plain generated client in PHP, grpcurl, and the README's examples, against a real gateway.
set -euo pipefail

.ci/apt-install curl protobuf-compiler protobuf-compiler-grpc php-cli php-google-protobuf
tools=$(mktemp -d)
trap 'rm -rf "$tools"' EXIT
export PATH=$PATH:$tools/grpcurl/bin

command -v grpcurl >/dev/null || micromamba create --quiet --yes -p "$tools/grpcurl" -c conda-forge grpcurl
.ci/build-php-grpc "$tools/php"
echo "extension=$tools/php/src/php/ext/grpc/modules/grpc.so" >"$tools/php/grpc.ini"
echo "include_path=.:$tools/php/src/php/lib:/usr/share/php" >>"$tools/php/grpc.ini"
examples/any-language/php/generate.sh

# The leading colon adds to PHP's own folder of settings.
PHP_INI_SCAN_DIR=":$tools/php" npm run test:extended -- test/extended/any-language
