#!/usr/bin/env bash
set -euo pipefail

.ci/apt-install composer php-cli php-codesniffer php-curl php-fpm php-google-protobuf php-laravel-framework \
  php-redis php-symfony-framework-bundle php-symfony-lock php-symfony-process php-symfony-yaml phpmd phpunit \
  protobuf-compiler
cd client/php
export COMPOSER_ALLOW_SUPERUSER=1

composer validate --strict --no-check-lock
composer lint
phpunit
