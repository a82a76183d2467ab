#!/usr/bin/env bash
# The clients' contract, in TypeScript, Java and PHP, also through nginx and HAProxy.
set -euo pipefail

.ci/apt-install haproxy nginx php-cli
source .ci/java.sh

npm run conformance
