#!/usr/bin/env bash
# A moment of the Java client's benchmark, and its jar in other applications.
set -euo pipefail

source .ci/java.sh
cd client/java

maven --quiet --projects client --also-make install -DskipTests
compatibility/check.sh
BENCH_ROUNDS=1 BENCH_SECONDS=0.1 maven --projects client exec:exec@bench
