#!/usr/bin/env bash
# The Laravel shop, on PostgreSQL and MariaDB. It fails by itself where a sale doesn't end as it states.
set -euo pipefail

.ci/apt-install debian-archive-keyring mariadb-client-core mariadb-server-core nginx php-cli postgresql

npm run demo:laravel
