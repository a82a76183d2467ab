# shellcheck shell=bash
# Sourced by each step that tests the PHP client.
.ci/apt-install debian-archive-keyring nginx php-cli php-doctrine-dbal php-fpm php-laravel-framework php-redis \
  php-sqlite3 php-symfony-{dependency-injection,http-kernel,lock,process,semaphore} phpunit
releases=$(mktemp -d)
trap 'rm -rf "$releases"' EXIT
cd client/php || exit

# Tests the integrations, and whole applications, on another Debian release's PHP, Laravel and Symfony.
# Further arguments name more tests.
test_frameworks() {
  local root=$releases/$1
  ../../.ci/unpack-php "$1" "$releases"
  "$root/php" -r 'require "tests/bootstrap.php"; printf("PHP %s, Laravel %s, Symfony %s\n", PHP_VERSION,
    Illuminate\Foundation\Application::VERSION, Symfony\Component\HttpKernel\Kernel::VERSION);'
  FENCELINE_TEST_PHP_FPM=$root/php-fpm "$root/php" "$root/usr/bin/phpunit" --no-configuration \
    --bootstrap tests/bootstrap.php --cache-directory "$root" --fail-on-risky --fail-on-warning \
    tests/Laravel tests/Symfony tests/Transactions tests/Applications "${@:2}"
}
