<?php

declare(strict_types=1);

namespace App;

use Illuminate\Database\Eloquent\Model;

/** A row of stock. Its `fence` is the highest fencing token that it has seen. */
final class Product extends Model
{
    public $timestamps = false;

    /** Raises the fence, so that no earlier holder can write after this. Then it reads the row again. */
    public static function readFenced(string $sku, int $token): self
    {
        self::where('sku', $sku)->where('fence', '<', $token)->update(['fence' => $token]);
        return self::where('sku', $sku)->where('fence', $token)->first() ?? throw new Overtaken();
    }

    /** Writes only if no later holder has been here since the read. */
    public function writeStock(int $stock): void
    {
        self::whereKey($this->id)->where('fence', $this->fence)->update(['stock' => $stock]) ?: throw new Overtaken();
    }
}
