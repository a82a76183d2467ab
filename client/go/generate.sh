#!/usr/bin/env bash
# Generates the package fencelinev1 from the contract. It needs protoc.
set -euo pipefail
cd "$(dirname "$0")"

plugins=$(mktemp -d)
trap 'rm -rf "$plugins"' EXIT
export GOBIN=$plugins PATH=$plugins:$PATH
go install google.golang.org/protobuf/cmd/protoc-gen-go
go install google.golang.org/grpc/cmd/protoc-gen-go-grpc@v1.6.2

rm -rf fencelinev1
module=module=$(go list -m)
protoc -I ../../proto --go_out="$module:." --go-grpc_out="$module:." fenceline/v1/lock_service.proto
# Any version of protoc gives the same code.
sed -i -E '/^\/\/ .*protoc +v[0-9]/d' fencelinev1/*.go
# With this, CI sees a changed contract without building the plugins.
sha256sum ../../proto/fenceline/v1/lock_service.proto >fencelinev1/contract.sha256
