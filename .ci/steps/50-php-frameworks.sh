#!/usr/bin/env bash
# The PHP client's integrations on Laravel 13 and Symfony 7.4.
set -euo pipefail

source .ci/php.sh

test_frameworks forky tests/WatchdogTest.php # PHP 8.4 treats its sockets differently.
