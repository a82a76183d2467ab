<?php

declare(strict_types=1);

return static fn (string $name, Closure $work) => $work();
