#!/usr/bin/env bash
# The PHP client on this release's PHP.
set -euo pipefail

source .ci/php.sh

phpunit
