#!/usr/bin/env bash
# The clients' contract, in every language, also through nginx and HAProxy.
set -euo pipefail

.ci/apt-install haproxy nginx php-cli
source .ci/java.sh

npm run conformance
