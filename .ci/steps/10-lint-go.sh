#!/usr/bin/env bash
# Go's format, and the Go client with its conformance driver. The slow step vets the other modules.
set -euo pipefail

.ci/apt-install git
git ls-files -z '*.go' | xargs -0 gofmt -d

if ! (cd client/go && sha256sum --check --quiet fencelinev1/contract.sha256); then
  echo "client/go/fencelinev1 is stale: run client/go/generate.sh and commit the result" >&2
  exit 1
fi

# With -race, it compiles what the tests and the conformance suite then reuse.
for module in client/go test/conformance/drivers/go; do
  go -C "$module" vet -race -tags readme ./...
done
