#!/usr/bin/env bash
# Generates the example's client from the contract, into this folder.
set -euo pipefail

cd "$(dirname "$0")"
protoc -I ../../../proto --php_out=. --plugin="protoc-gen-grpc=$(command -v grpc_php_plugin)" --grpc_out=. \
  fenceline/v1/lock_service.proto
