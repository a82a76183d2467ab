# shellcheck shell=bash
# Sourced by each step that needs Java.
command -v javac >/dev/null || .ci/apt-install openjdk-17-jdk-headless
command -v mvn >/dev/null || .ci/apt-install maven
export MAVEN_OPTS="${MAVEN_OPTS-} -XX:TieredStopAtLevel=1" # Maven's runs are too short to repay more.
maven() { mvn --batch-mode --no-transfer-progress "$@"; }
