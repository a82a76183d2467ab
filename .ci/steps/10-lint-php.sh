#!/usr/bin/env bash
set -euo pipefail

.ci/apt-install composer php-cli php-codesniffer phpmd

for folder in examples/{laravel-shop,sql-stock/php,many-languages/php} test/conformance/drivers/php test/extended/tutorial/laravel; do
  phpcs -q --standard=client/php/phpcs.xml "$folder"
  phpmd "$folder" text client/php/phpmd.xml
done
phpcs -q --standard=PSR12 examples/any-language/php/*.php

export COMPOSER_ALLOW_SUPERUSER=1
# An archive has no tag to take its version from.
for manifest in composer.json client/php/composer.json; do
  composer validate --strict --no-check-lock --no-check-version "$manifest"
done
cd client/php
composer lint
