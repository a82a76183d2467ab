<?php

// Requests under php-fpm that lock through Fenceline, beside the phpredis SET NX recipe and an earlier client.
// --baseline REVISION chooses that client. With --frameworks, they lock through Laravel and Symfony instead, beside
// the same call on the framework's Redis store. Redis connections are persistent. For the current frameworks:
//
//   ../../.ci/unpack-php forky /tmp/php
//   FENCELINE_TEST_PHP_FPM=/tmp/php/forky/php-fpm /tmp/php/forky/php bench/run.php --frameworks
//
// After a warm-up, the locks take turns, and the table shows medians. "Adds" is how much longer a lone caller's request
// takes than one with no lock. The wait for the lock includes loading the client. A lost update fails the run.

declare(strict_types=1);

use Fenceline\Tests\Support\Fpm;
use Fenceline\Tests\Support\Testbed;
use Symfony\Component\Process\Process;

require __DIR__ . '/../tests/bootstrap.php';

const WORKERS = 16;
const ROUNDS = 5;
const ALONE = '1 caller';
const OWN_NAMES = '16 callers, own names';
const ONE_NAME = '16 callers, one name';
const HELD = '16 callers, one name, held 5 ms';
const WORK = [
    ALONE => ['callers' => 1, 'names' => 1, 'holdMs' => 0],
    OWN_NAMES => ['callers' => WORKERS, 'names' => WORKERS, 'holdMs' => 0],
    ONE_NAME => ['callers' => WORKERS, 'names' => 1, 'holdMs' => 0],
    HELD => ['callers' => WORKERS, 'names' => 1, 'holdMs' => 5],
];
const FRAMEWORK_WORK = [ALONE, OWN_NAMES, HELD];
/** The last client without a watchdog. */
const BASELINE = '83b9fc7';
const NO_LOCK = 'no lock';
const RECIPE = 'phpredis `SET NX`';

$options = getopt('', ['seconds:', 'baseline:', 'frameworks'], $firstOther);
$range = ['options' => ['min_range' => 0.05, 'max_range' => 60]];
$seconds = filter_var($options['seconds'] ?? 1.25, FILTER_VALIDATE_FLOAT, $range);
$clash = isset($options['baseline'], $options['frameworks']);
if ($seconds === false || $firstOther < $argc || is_array($options['baseline'] ?? '') || $clash) {
    fwrite(STDERR, "usage: php bench/run.php [--seconds FOR_A_ROUND, from 0.05 to 60]");
    fwrite(STDERR, " [--baseline GIT_REVISION | --frameworks]\n");
    exit(2);
}

$redis = Testbed::root()->redis();
$gateway = Testbed::root()->gateway($redis->url);
['caFile' => $caFile, 'server' => $pair] = Testbed::root()->certificates();
$tlsArgs = ['--key-prefix', 'tls', '--tls-cert', $pair['certFile'], '--tls-key', $pair['keyFile']];
$tlsGateway = Testbed::root()->gateway($redis->url, ['args' => $tlsArgs]);
$gateway->granting();
$tlsGateway->granting();
$fpm = new Fpm(WORKERS);
register_shutdown_function($fpm->stop(...));

// "query" goes to request.php, and its "lock" names a file in locks/. A rate is also shown as a share of its peers'.
$fenceline = ['lock' => 'fenceline', 'gateway' => $gateway->address];
$subjects = [
    NO_LOCK => ['query' => ['lock' => 'none'], 'work' => [ALONE]],
    RECIPE => ['query' => ['lock' => 'phpredis'], 'work' => array_keys(WORK)],
    'Fenceline' => ['query' => $fenceline, 'work' => array_keys(WORK), 'peer' => RECIPE],
    'Fenceline with TLS' => [
        'query' => [...$fenceline, 'gateway' => $tlsGateway->address, 'caFile' => $caFile],
        'work' => [ALONE, OWN_NAMES],
        'peer' => 'Fenceline',
    ],
];
if (isset($options['frameworks'])) {
    $subjects = [NO_LOCK => $subjects[NO_LOCK]];
    foreach (['Laravel', 'Symfony'] as $framework) {
        $query = [...$fenceline, 'lock' => strtolower($framework)];
        $subjects["$framework on Redis"] = ['query' => [...$query, 'store' => 'redis'], 'work' => FRAMEWORK_WORK];
        $subjects["$framework on Fenceline"] = [
            'query' => [...$query, 'store' => 'fenceline'],
            'work' => FRAMEWORK_WORK,
            'peer' => "$framework on Redis",
        ];
    }
} else {
    $revision = $options['baseline'] ?? BASELINE;
    $folder = Testbed::root()->scratchFolder();
    $export = ['git', 'archive', '--output', "$folder/client.tar", '--end-of-options', $revision];
    (new Process($export, dirname(__DIR__)))->mustRun();
    (new Process(['tar', '-xf', 'client.tar'], $folder))->mustRun();
    foreach (['Fenceline' => '', 'Fenceline with TLS' => ' with TLS'] as $subject => $suffix) {
        ['query' => $query, 'work' => $work] = $subjects[$subject];
        $baseline = $subjects[$subject]['baseline'] = "client of $revision$suffix";
        $subjects[$baseline] = ['query' => [...$query, 'client' => $folder], 'work' => $work];
    }
}

// Each caller sends its next request as soon as the last has ended.
$round = static function (string $subject, array $query, array $work) use ($fpm, $redis, $seconds): array {
    ['callers' => $callers, 'names' => $names, 'holdMs' => $holdMs] = $work;
    $prefix = 'bench:' . bin2hex(random_bytes(4));
    $query += ['holdMs' => $holdMs, 'redis' => $redis->port];
    $send = static fn (int $caller) => $fpm->request(
        __DIR__ . '/request.php',
        ['name' => "$prefix:" . $caller % $names, ...$query],
    );
    $started = hrtime(true);
    $open = array_map($send, range(0, $callers - 1));
    $waits = [];
    while ($ready = $open) {
        $none = null;
        stream_select($ready, $none, $none, 30) ?: throw new RuntimeException("$subject: no answer in 30 s");
        foreach ($ready as $caller => $socket) {
            $body = Fpm::body($socket);
            $waits[] = is_numeric($body) ? (float) $body : throw new RuntimeException("$subject: $body");
            unset($open[$caller]);
            if (hrtime(true) - $started < $seconds * 1e9) {
                $open[$caller] = $send($caller);
            }
        }
    }
    $rate = count($waits) / ((hrtime(true) - $started) / 1e9);
    $counted = array_sum($redis->call('MGET', ...$redis->call('KEYS', "count:$prefix:*")));
    if ($counted !== count($waits)) {
        throw new RuntimeException("$subject had two holders at once: " . count($waits) . " requests counted $counted");
    }
    return ['rate' => $rate, 'waits' => $waits];
};

$results = [];
foreach (range(0, ROUNDS) as $number) {
    fwrite(STDERR, $number === 0 ? "warm-up\n" : "round $number of " . ROUNDS . "\n");
    foreach (WORK as $title => $work) {
        foreach ($number % 2 === 0 ? $subjects : array_reverse($subjects) as $subject => $about) {
            if (in_array($title, $about['work'], true)) {
                $results[$title][$subject][$number] = $round($subject, $about['query'], $work);
            }
        }
    }
}

$quantile = static function (array $values, float $share): float {
    sort($values);
    return $values[(int) round($share * (count($values) - 1))];
};
$measured = static fn (string $title, string $subject, string $figure): array
    => array_column(array_slice($results[$title][$subject], 1), $figure);
// Compares round with round, since the machine's speed drifts.
$median = static fn (Closure $compare, array $own, array $other): float
    => $quantile(array_map($compare, $own, $other), 0.5);

echo "| work | lock | requests/s | range | against its peers | adds, ms | wait p50, ms | p99 | worst |\n";
echo "| --- | --- | ---: | ---: | --- | ---: | ---: | ---: | ---: |\n";
foreach ($results as $title => $bySubject) {
    foreach (array_keys($bySubject) as $row => $subject) {
        $rates = $measured($title, $subject, 'rate');
        $waits = array_merge(...$measured($title, $subject, 'waits'));
        $shares = [];
        foreach (array_intersect_key($subjects[$subject], ['peer' => 0, 'baseline' => 0]) as $peer) {
            $share = $median(static fn ($own, $its) => $own / $its, $rates, $measured($title, $peer, 'rate'));
            $shares[] = sprintf('%.2f× %s', $share, $peer);
        }
        $addedMs = $title === ALONE && $subject !== NO_LOCK
            ? $median(static fn ($own, $bare) => 1000 / $own - 1000 / $bare, $rates, $measured(ALONE, NO_LOCK, 'rate'))
            : null;
        vprintf("| %s | %s | %.0f | %.0f to %.0f | %s | %s | %.2f | %.1f | %.1f |\n", [
            $row === 0 ? $title : '',
            $subject,
            ...array_map(static fn (float $share) => $quantile($rates, $share), [0.5, 0, 1]),
            implode(', ', $shares),
            $addedMs === null ? '' : sprintf('%.2f', $addedMs),
            ...array_map(static fn (float $share) => $quantile($waits, $share), [0.5, 0.99, 1]),
        ]);
    }
}
printf(
    "\nNo update was lost. PHP %s, phpredis %s; %d rounds of %s s.\n",
    PHP_VERSION,
    phpversion('redis'),
    ROUNDS,
    $seconds,
);
