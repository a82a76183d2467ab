<?php

declare(strict_types=1);

return [
    Symfony\Bundle\FrameworkBundle\FrameworkBundle::class => ['all' => true],
    Fenceline\Symfony\FencelineBundle::class => ['all' => true],
];
