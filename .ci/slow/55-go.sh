#!/usr/bin/env bash
# The Go client from outside the checkout, with the README's code, for other systems, and a moment of its benchmark.
set -euo pipefail

git ls-files '*/go.mod' | while read -r file; do
  go -C "$(dirname "$file")" mod tidy -diff
  go -C "$(dirname "$file")" vet ./...
done

cd client/go
go test -count 1 -tags readme -run Readme .
GOOS=windows GOARCH=386 go build ./...
go -C bench run . -rounds 1 -length 200ms
