<?php

declare(strict_types=1);

require __DIR__ . '/../../../../client/php/autoload.php';
require __DIR__ . '/Driver.php';

stream_set_timeout(STDIN, 86_400); // The input may be a socket, whose reads PHP ends after a minute.
(new Conformance\Driver())->serve();
