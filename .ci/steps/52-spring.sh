#!/usr/bin/env bash
# The Spring Boot starter and the fake client: the example shop, its variants and the READMEs' Java, then format, SpotBugs, and the tests on Boot 3 and Boot 4.
set -euo pipefail

.ci/apt-install postgresql mariadb-server-core mariadb-client-core
command -v javac >/dev/null || .ci/apt-install openjdk-17-jdk-headless
command -v mvn >/dev/null || .ci/apt-install maven

export MAVEN_OPTS="${MAVEN_OPTS:-} -XX:TieredStopAtLevel=1" # Too short a run to repay more.
maven() { mvn --batch-mode --no-transfer-progress "$@"; }

npm run demo:spring # It installs the client, so the tests below use its real jar.
npx vitest run --project extended test/extended/spring
maven --file examples/spring-shop spotless:check spotbugs:check
maven --file test/extended/spring/variants spotless:check
maven --file client/java/spring-boot-starter spotless:check test spotbugs:check
maven --file client/java/spring-boot-starter --activate-profiles boot4 surefire:test
maven --file client/java/testing spotless:check test spotbugs:check
maven --file client/java/testing --activate-profiles boot4 surefire:test -Dtest='Spring*'
