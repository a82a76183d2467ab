#!/usr/bin/env bash
# The README's test command.
set -euo pipefail

npm test
