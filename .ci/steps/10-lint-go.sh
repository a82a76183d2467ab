#!/usr/bin/env bash
# The Go client's format, generated code and vet, with its conformance driver. The slow step vets the other modules.
set -euo pipefail

.ci/apt-install git protobuf-compiler

git ls-files -z '*.go' | xargs -0 gofmt -d

client/go/generate.sh
if [[ -n "$(git status --porcelain client/go/fencelinev1)" ]]; then
  echo "client/go/fencelinev1 is stale: run client/go/generate.sh and commit the result" >&2
  exit 1
fi

# With -race, it compiles what the tests and the conformance suite then reuse.
for module in client/go test/conformance/drivers/go; do
  go -C "$module" vet -race -tags readme ./...
done
