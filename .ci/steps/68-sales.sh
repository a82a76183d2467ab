#!/usr/bin/env bash
# The sale in three languages and the sale in PostgreSQL. Each fails by itself where it doesn't end as it states.
set -euo pipefail

.ci/apt-install php-cli php-codesniffer php-pgsql php-redis phpmd postgresql
command -v javac >/dev/null || .ci/apt-install openjdk-17-jdk-headless
command -v mvn >/dev/null || .ci/apt-install maven

phpcs -q --standard=client/php/phpcs.xml examples/three-languages/php examples/sql-stock/php
phpmd examples/three-languages/php,examples/sql-stock/php text client/php/phpmd.xml

# Maven's runs are too short to repay the optimising compiler.
export MAVEN_OPTS="${MAVEN_OPTS-} -XX:TieredStopAtLevel=1"
npm run demo:sql
npm run demo:languages
mvn --batch-mode --quiet --file examples/three-languages/java spotless:check spotbugs:check
