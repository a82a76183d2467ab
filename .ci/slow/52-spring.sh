#!/usr/bin/env bash
# The example shop, its variants and the READMEs' Java. Then the starter's and the fake's tests on Boot 4.
set -euo pipefail

source .ci/java.sh
.ci/apt-install postgresql mariadb-server-core mariadb-client-core

npm run demo:spring # It installs the client, so the tests below use its real jar.
npx vitest run --project extended test/extended/spring
maven --file examples/spring-shop spotbugs:check
maven --file client/java/spring-boot-starter test-compile
maven --file client/java/spring-boot-starter --activate-profiles boot4 surefire:test
maven --file client/java/testing test-compile
maven --file client/java/testing --activate-profiles boot4 surefire:test -Dtest='Spring*'
