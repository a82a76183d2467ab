#!/usr/bin/env bash
# The clients' contract, in TypeScript, Java and PHP, also through nginx and HAProxy.
set -euo pipefail

.ci/apt-install haproxy nginx php-cli php-codesniffer phpmd
command -v javac >/dev/null || .ci/apt-install openjdk-17-jdk-headless
command -v mvn >/dev/null || .ci/apt-install maven
export MAVEN_OPTS="${MAVEN_OPTS-} -XX:TieredStopAtLevel=1" # Too short a run to repay more.

phpcs -q --standard=client/php/phpcs.xml test/conformance/drivers/php
phpmd test/conformance/drivers/php text client/php/phpmd.xml
mvn --batch-mode --quiet --file test/conformance/drivers/java spotless:check
npm run conformance
