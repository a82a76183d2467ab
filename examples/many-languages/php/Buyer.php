<?php

declare(strict_types=1);

namespace Shop;

use Fenceline\Exception\LeaseLostException;
use Fenceline\Lease;
use Fenceline\LockClient;

/** The PHP buyer. buyers.ts says what it reads and prints. */
final class Buyer
{
    public function __construct(private readonly \Redis $stock, private readonly string $script)
    {
    }

    /** @param list<string> $gateways */
    public function serve(array $gateways): void
    {
        while (($order = fgets(STDIN)) !== false) {
            // As in a php-fpm pool, each order has a client of its own, and orders spread over the gateways.
            $gateways = array_reverse($gateways);
            $locks = new LockClient($gateways);
            try {
                $locks->withLock('小米11库存', function (Lease $lease) use ($order): void {
                    echo $this->buyOne($lease, $order === "hold\n") . "\n";
                });
            } catch (LeaseLostException) {
                echo "lost\n";
            }
            echo "done\n";
        }
    }

    private function buyOne(Lease $lease, bool $hold): string
    {
        try {
            $left = $this->stock->eval($this->script, ['stock:mi11', 'read', $lease->fencingToken()], 1);
            if ($left === 0) {
                return 'sold out';
            }
            if ($hold) {
                $this->holdOn($lease);
            }
            $this->stock->eval($this->script, ['stock:mi11', 'sell', $lease->fencingToken(), $left - 1], 1);
            return 'sold';
        } catch (\RedisException $refusal) {
            return str_starts_with($refusal->getMessage(), 'FENCED') ? 'fenced' : throw $refusal;
        }
    }

    /** PHP has no watchdog, so long work renews as it goes. */
    private function holdOn(Lease $lease): void
    {
        echo "holding {$lease->fencingToken()}\n";
        $none = null;
        try {
            for ($input = [STDIN]; stream_select($input, $none, $none, 1) === 0; $input = [STDIN]) {
                $lease->renew();
            }
        } finally {
            fgets(STDIN); // Even if the lease was lost: "go on" is not an order.
        }
    }
}
