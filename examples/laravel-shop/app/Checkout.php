<?php

declare(strict_types=1);

namespace App;

use Fenceline\Lease;
use Fenceline\LockClient;
use Illuminate\Support\Facades\DB;

final class Checkout
{
    public function __construct(private readonly LockClient $locks)
    {
    }

    /** Returns false if it is sold out. */
    public function buy(string $sku): bool
    {
        return $this->locks->withLock(
            "stock:$sku",
            fn (Lease $lease) => DB::transaction(fn () => self::sell($sku, $lease->fencingToken())),
        );
    }

    public static function sell(string $sku, int $fencingToken): bool
    {
        $product = Product::readFenced($sku, $fencingToken);
        if ($product->stock === 0) {
            return false;
        }
        $product->writeStock($product->stock - 1);
        return DB::table('orders')->insert(['sku' => $sku]);
    }
}
