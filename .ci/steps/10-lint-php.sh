#!/usr/bin/env bash
set -euo pipefail

.ci/apt-install composer php-cli php-codesniffer phpmd

for folder in examples/{laravel-shop,sql-stock/php,many-languages/php} test/conformance/drivers/php; do
  phpcs -q --standard=client/php/phpcs.xml "$folder"
  phpmd "$folder" text client/php/phpmd.xml
done
phpcs -q --standard=PSR12 examples/any-language/php/*.php

cd client/php
export COMPOSER_ALLOW_SUPERUSER=1
composer validate --strict --no-check-lock
composer lint
