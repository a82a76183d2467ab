<?php

declare(strict_types=1);

namespace App;

/** A later holder of the lock has been at this row, so this one's lease has ended. */
final class Overtaken extends \RuntimeException
{
}
