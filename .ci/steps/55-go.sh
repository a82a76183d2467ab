#!/usr/bin/env bash
# The Go client, against real gateways.
set -euo pipefail

go -C client/go test -race -count 1 -parallel 8 ./...
