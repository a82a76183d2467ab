<?php

declare(strict_types=1);

namespace App;

use Fenceline\Exception\LockException;
use Fenceline\Safeguard;
use Illuminate\Contracts\Cache\LockTimeoutException;
use Illuminate\Http\Request;
use Illuminate\Support\Facades\Cache;
use Illuminate\Support\Facades\DB;

/** Only for the demo: a purchase in each of the ways that it compares. Don't copy this. */
final class Trial
{
    private const LEASE_SECONDS = 2;

    public function __invoke(Request $request, Checkout $checkout, string $sku): string
    {
        // A slow buyer stalls between its read and its write.
        Product::retrieved(static fn () => usleep($request->integer('stallMs') * 1000));
        try {
            $way = $request->query('lock');
            return ($way === 'watchdog' ? $checkout->buy($sku) : $this->buy($request, $sku)) ? 'sold' : 'sold out';
        } catch (LockException | LockTimeoutException | Overtaken $failure) {
            return class_basename($failure);
        }
    }

    private function buy(Request $request, string $sku): bool
    {
        $lock = Cache::lock("stock:$sku", self::LEASE_SECONDS)
            ->without(...$request->boolean('safeguards') ? [] : Safeguard::cases());
        $sell = $request->boolean('fenced')
            ? static fn () => Checkout::sell($sku, $lock->lease()->fencingToken())
            : static fn () => self::sellUnfenced($sku);
        if ($request->query('lock') === 'outside') {
            return $lock->block(20, static fn () => DB::transaction($sell));
        }
        return DB::transaction(static function () use ($request, $lock, $sell): bool {
            if ($request->boolean('readsFirst')) {
                Product::count(); // From here on, MariaDB shows this transaction the rows as they are now.
            }
            $isSold = $lock->block(20, $sell);
            usleep(30_000); // The rest of the transaction.
            return $isSold;
        });
    }

    private static function sellUnfenced(string $sku): bool
    {
        $product = Product::where('sku', $sku)->sole();
        if ($product->stock === 0) {
            return false;
        }
        $product->stock -= 1;
        return $product->save() && DB::table('orders')->insert(['sku' => $sku]);
    }
}
