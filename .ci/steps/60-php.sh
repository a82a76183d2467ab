#!/usr/bin/env bash
set -euo pipefail

.ci/apt-install composer debian-archive-keyring nginx php-cli php-codesniffer php-doctrine-dbal php-fpm \
  php-laravel-framework php-redis php-sqlite3 php-symfony-{dependency-injection,http-kernel,lock,process,semaphore} phpmd phpunit
releases=$(mktemp -d)
trap 'wait; rm -rf "$releases"' EXIT
cd client/php
export COMPOSER_ALLOW_SUPERUSER=1

composer validate --strict --no-check-lock
composer lint
phpunit

# The integrations again, and whole applications, on another Debian release's PHP, Laravel and Symfony.
frameworks() {
  local root=$releases/$1
  ../../.ci/unpack-php "$1" "$releases"
  "$root/php" -r 'require "tests/bootstrap.php"; printf("PHP %s, Laravel %s, Symfony %s\n", PHP_VERSION,
    Illuminate\Foundation\Application::VERSION, Symfony\Component\HttpKernel\Kernel::VERSION);'
  "$root/php" "$root/usr/bin/phpunit" --no-configuration --bootstrap tests/bootstrap.php --cache-directory "$root" \
    --fail-on-risky --fail-on-warning tests/Laravel tests/Symfony tests/Transactions tests/Applications
}
frameworks trixie >"$releases/trixie.log" 2>&1 & # Laravel 10 and Symfony 6.4
older=$!
frameworks forky # Laravel 13 and Symfony 7.4
status=0
wait "$older" || status=$?
cat "$releases/trixie.log"
# Shows that the benchmark still runs and loses no update. It judges no speed.
FENCELINE_TEST_PHP_FPM=$releases/forky/php-fpm "$releases/forky/php" bench/run.php --frameworks --seconds 0.05
exit "$status"
