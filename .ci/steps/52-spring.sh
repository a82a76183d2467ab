#!/usr/bin/env bash
# The Spring Boot starter and the fake client.
set -euo pipefail

source .ci/java.sh

# The tests use the client's real jar.
maven --quiet --file client/java install -DskipTests
maven --file client/java/spring-boot-starter surefire:test
maven --file client/java/testing surefire:test
