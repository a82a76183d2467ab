package shop;

import dev.fenceline.spring.boot.CurrentLease;
import dev.fenceline.spring.boot.Locked;
import jakarta.persistence.EntityManager;
import java.util.Map;
import org.springframework.http.HttpStatus;
import org.springframework.stereotype.Service;
import org.springframework.transaction.annotation.Transactional;

@Service
class Checkout {
  private final Stocks stocks;
  private final EntityManager entities;

  Checkout(Stocks stocks, EntityManager entities) {
    this.stocks = stocks;
    this.entities = entities;
  }

  @Locked("'stock:' + #sku")
  @Transactional
  void sellOne(String sku) {
    Stock stock = fencedRead(sku, CurrentLease.get().fencingToken());
    entities.persist(stock.sell(1));
  }

  /** Takes all the cart's locks first, so two carts never deadlock. */
  @Locked("#cart.keySet().!['stock:' + #this]")
  @Transactional
  void sellCart(Map<String, Integer> cart) {
    cart.forEach(
        (sku, quantity) -> {
          Stock stock = fencedRead(sku, CurrentLease.get("stock:" + sku).fencingToken());
          entities.persist(stock.sell(quantity));
        });
  }

  /**
   * Writes the token, and then reads the row again. The database keeps that row locked until the
   * commit, so this fences the transaction's write too: no later token can come between them.
   */
  Stock fencedRead(String sku, long token) {
    Stock stock =
        stocks.findById(sku).orElseThrow(() -> new Refusal(HttpStatus.NOT_FOUND, "no such item"));
    if (stocks.raiseFence(sku, token) == 0) {
      throw new Refusal(HttpStatus.SERVICE_UNAVAILABLE, "a later holder has been here");
    }
    entities.refresh(stock);
    return stock;
  }
}
