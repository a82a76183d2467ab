#!/usr/bin/env bash
# The PHP client's integrations on Laravel 10 and Symfony 6.4, and a moment of its benchmark.
set -euo pipefail

source .ci/php.sh

test_frameworks trixie
# Shows that the benchmark still runs and loses no update. It judges no speed.
../../.ci/unpack-php forky "$releases"
FENCELINE_TEST_PHP_FPM=$releases/forky/php-fpm "$releases/forky/php" bench/run.php --frameworks --seconds 0.05
