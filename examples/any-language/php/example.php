<?php

// Does a job under a lock, with only the generated client: php example.php NAME WAIT_SECONDS

declare(strict_types=1);

use Example\Lease;
use Fenceline\V1\LockServiceClient;
use Grpc\ChannelCredentials;

require __DIR__ . '/Lease.php';

// Finds the generated classes here, and gRPC's and protobuf's on the include path, as Composer would.
spl_autoload_register(function (string $class): void {
    $file = stream_resolve_include_path(strtr($class, '\\', '/') . '.php');
    if ($file !== false) {
        require $file;
    }
});

if ($argc !== 3 || !is_numeric($argv[2])) {
    fwrite(STDERR, "usage: php example.php NAME WAIT_SECONDS\n");
    exit(1);
}

$stub = new LockServiceClient(getenv('FENCELINE_ADDRESS') ?: '127.0.0.1:50051', [
    'credentials' => ChannelCredentials::createInsecure(),
    'grpc.max_reconnect_backoff_ms' => 1000,
    // Without these, a read from a silent network would never return.
    'grpc.keepalive_time_ms' => 5000,
    'grpc.keepalive_timeout_ms' => 10000,
    'grpc.http2.max_pings_without_data' => 0,
]);
$lease = new Lease($stub, $argv[1]);

// Unlike `finally`, this runs after a fatal error too. Even after a failure, the lock may have been granted.
register_shutdown_function($lease->release(...));

try {
    $lease->acquire((float) $argv[2]);
    for ($step = 1; $step <= 8; $step++) {
        $lease->check();
        echo "step $step with fencing token $lease->fencingToken\n";
        usleep(500_000); // A step may block for longer than the lease.
    }
    $lease->check();
} catch (RuntimeException $error) {
    fwrite(STDERR, "stopped: {$error->getMessage()}\n");
    exit(1);
}
