#!/usr/bin/env bash
# The sale in five languages and the sale in PostgreSQL. Each fails by itself where it doesn't end as it states.
set -euo pipefail

.ci/apt-install php-cli php-pgsql php-redis postgresql python3-venv
source .ci/java.sh

npm run demo:sql
npm run demo:languages
maven --quiet --file examples/many-languages/java spotbugs:check
