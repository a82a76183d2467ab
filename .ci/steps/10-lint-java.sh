#!/usr/bin/env bash
# Format and SpotBugs. The slow steps that build the examples also run SpotBugs on them.
set -euo pipefail

source .ci/java.sh

maven --file client/java spotless:check install -DskipTests spotbugs:check
for project in examples/{spring-shop,many-languages/java} test/{conformance/drivers/java,extended/spring/variants}; do
  maven --quiet --file "$project" spotless:check
done
