import type { Instance } from "../../framework/spring-shop.js";
import type { Cart, Shops } from "../../framework/spring-variants.js";

export type Order = (shop: Instance, cart: Cart) => Promise<string>;

/** The sale of two items in one way, and what its buyers were told. */
export class Sale {
  readonly skus: readonly [string, string];
  /** Every answer but "sold" and "sold out". */
  readonly refusals: string[] = [];
  readonly #promised = new Map<string, number>();
  readonly #soldOut = new Set<string>();

  constructor(
    readonly title: string,
    private readonly shops: Shops,
    stock: number,
    private readonly order: Order,
  ) {
    this.skus = shops.newItems(stock);
  }

  get isSoldOut(): boolean {
    return this.#soldOut.size === this.skus.length;
  }

  /** Four buyers arrive together, and want three of each item. Two have carts, in opposite orders. */
  rush(): Promise<void>[] {
    const [a, b] = this.skus;
    const [first, second] = this.shops.both;
    return [
      this.#buy(first, { [a]: 1, [b]: 1 }),
      this.#buy(second, { [b]: 1, [a]: 1 }),
      this.#buy(first, { [b]: 1 }),
      this.#buy(second, { [a]: 1 }),
    ];
  }

  /** For each item: what the database says, and how many its buyers were promised. */
  result(): { sold: number; remaining: number; promised: number }[] {
    return this.skus.map((sku) => ({ ...this.shops.books(sku), promised: this.#promised.get(sku) ?? 0 }));
  }

  async #buy(shop: Instance, cart: Cart): Promise<void> {
    const answer = await this.order(shop, cart);
    const skus = Object.keys(cart);
    if (answer === "sold")
      for (const sku of skus) this.#promised.set(sku, (this.#promised.get(sku) ?? 0) + 1);
    else if (answer !== "sold out") this.refusals.push(answer);
    else if (skus.length === 1) this.#soldOut.add(skus.join());
  }
}
