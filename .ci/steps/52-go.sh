#!/usr/bin/env bash
# The Go client, against real gateways.
set -euo pipefail

go -C client/go test -race -vet off -count 1 -parallel 8 ./...
