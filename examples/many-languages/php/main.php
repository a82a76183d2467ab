<?php

declare(strict_types=1);

require __DIR__ . '/../../../client/php/autoload.php';
require __DIR__ . '/Buyer.php';

[, $gateways, $stockPort, $scriptPath] = $argv;
$stock = new Redis();
$stock->connect('127.0.0.1', (int) $stockPort);
(new Shop\Buyer($stock, file_get_contents($scriptPath)))->serve(explode(',', $gateways));
