#!/usr/bin/env bash
# The Java client, against real gateways.
set -euo pipefail

source .ci/java.sh
cd client/java

if grep -rnE 'currentTimeMillis|Instant|DateTime|java\.util\.Date' client/src/main --exclude=Suspension.java; then
  echo "the client must not read the wall clock, which can jump, except to doubt a lease" >&2
  exit 1
fi
maven --projects client --also-make test
