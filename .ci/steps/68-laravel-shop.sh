#!/usr/bin/env bash
# The Laravel shop, on PostgreSQL and MariaDB. It fails by itself where a sale doesn't end as it states.
set -euo pipefail

.ci/apt-install debian-archive-keyring mariadb-client-core mariadb-server-core nginx php-cli php-codesniffer phpmd postgresql

phpcs -q --standard=client/php/phpcs.xml examples/laravel-shop
phpmd examples/laravel-shop text client/php/phpmd.xml
npm run demo:laravel
