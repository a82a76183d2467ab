#!/usr/bin/env bash
# The tutorial's code and commands, on Laravel 13 and Spring Boot 4.
set -euo pipefail

source .ci/java.sh
.ci/apt-install composer curl debian-archive-keyring git php-cli

npx vitest run --project extended test/extended/tutorial
