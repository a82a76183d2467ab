#!/usr/bin/env bash
# The Go client's generated code, every Go module, an install from outside the checkout with the README's code,
# a build for another system, and a moment of the benchmark.
set -euo pipefail

.ci/apt-install git protobuf-compiler

client/go/generate.sh
if [[ -n "$(git status --porcelain client/go/fencelinev1)" ]]; then
  echo "client/go/fencelinev1 is not what client/go/generate.sh makes" >&2
  exit 1
fi

git ls-files '*/go.mod' | while read -r file; do
  go -C "$(dirname "$file")" mod tidy -diff
  go -C "$(dirname "$file")" vet ./...
done

cd client/go
go test -count 1 -tags readme -run Readme .
GOOS=windows GOARCH=386 go build ./...
go -C bench run . -rounds 1 -length 200ms
