<?php

declare(strict_types=1);

require 'Composer/InstalledVersions.php';
require 'Symfony/Bundle/FrameworkBundle/autoload.php';
foreach (['Lock', 'Semaphore', 'Serializer', 'Yaml'] as $component) {
    require_once "Symfony/Component/$component/autoload.php";
}
require __DIR__ . '/vendor/autoload.php';
