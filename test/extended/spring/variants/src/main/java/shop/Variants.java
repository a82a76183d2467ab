package shop;

import static java.util.concurrent.TimeUnit.SECONDS;

import dev.fenceline.Lease;
import jakarta.persistence.EntityManager;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CyclicBarrier;
import java.util.function.Function;
import org.springframework.core.NestedExceptionUtils;
import org.springframework.http.ResponseEntity;
import org.springframework.transaction.support.TransactionTemplate;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;
import shop.Purchase.Read;
import shop.Purchase.Step;
import shop.Ways.Work;

/** Sells the example's stock in the way that each request asks for. */
@RestController
class Variants {
  private final Map<String, CyclicBarrier> meetings = new ConcurrentHashMap<>();
  private final Ways ways;
  private final Checkout checkout;
  private final Stocks stocks;
  private final EntityManager entities;
  private final TransactionTemplate transaction;

  Variants(
      Ways ways,
      Checkout checkout,
      Stocks stocks,
      EntityManager entities,
      TransactionTemplate transaction) {
    this.ways = ways;
    this.checkout = checkout;
    this.stocks = stocks;
    this.entities = entities;
    this.transaction = transaction;
  }

  @PostMapping("/variants")
  String buy(@RequestBody Purchase purchase) {
    List<String> skus = purchase.skus();
    lookUp(purchase, Read.beforeTransaction);
    switch (purchase.position()) {
      case outside -> {
        prepare(purchase);
        locked(
            purchase, skus, leases -> inTransaction(purchase, () -> sell(purchase, skus, leases)));
      }
      case inside -> sellInGroups(purchase, List.of(skus));
      case eachLine -> sellInGroups(purchase, skus.stream().map(List::of).toList());
    }
    return "sold";
  }

  /** A buyer that pauses meets the test twice: when it has arrived, and when it may go on. */
  @PostMapping("/meet/{sku}")
  void meet(@PathVariable String sku) {
    try {
      meetings.computeIfAbsent(sku, any -> new CyclicBarrier(2)).await(60, SECONDS);
    } catch (Exception e) {
      throw new IllegalStateException("nobody came to meet at " + sku, e);
    }
  }

  @ExceptionHandler
  ResponseEntity<String> refuse(RuntimeException failure) {
    return failure instanceof Refusal refusal
        ? ResponseEntity.status(refusal.status).body(refusal.getMessage())
        : ResponseEntity.internalServerError()
            .body(failure + ", from " + NestedExceptionUtils.getMostSpecificCause(failure));
  }

  private void sellInGroups(Purchase purchase, List<List<String>> groups) {
    inTransaction(
        purchase,
        () -> {
          prepare(purchase);
          groups.forEach(skus -> locked(purchase, skus, leases -> sell(purchase, skus, leases)));
        });
  }

  /** As a shop does that answers 404 for an unknown item. */
  private void lookUp(Purchase purchase, Read when) {
    if (purchase.reads() == when) {
      purchase.skus().forEach(sku -> stocks.findById(sku).orElseThrow());
    }
  }

  private void prepare(Purchase purchase) {
    lookUp(purchase, Read.beforeLock);
    reach(purchase, Step.beforeLock, purchase.skus());
  }

  private void locked(Purchase purchase, List<String> skus, Work work) {
    List<String> names = skus.stream().map(sku -> "stock:" + sku).toList();
    ways.under(
        purchase.way(),
        purchase.without(),
        names,
        purchase.innerWay() == null
            ? work
            : outer -> {
              ways.under(purchase.innerWay(), purchase.without(), names, inner -> {});
              ways.under(purchase.innerWay(), purchase.without(), names, work);
            });
  }

  private void inTransaction(Purchase purchase, Runnable work) {
    transaction.executeWithoutResult(
        status -> {
          work.run();
          reach(purchase, Step.beforeCommit, purchase.skus());
        });
  }

  private void sell(Purchase purchase, List<String> skus, Function<String, Lease> leases) {
    for (String sku : skus) {
      long token = leases.apply("stock:" + sku).fencingToken();
      reach(purchase, Step.beforeRead, List.of(sku));
      Stock stock =
          purchase.fenced() ? checkout.fencedRead(sku, token) : stocks.findById(sku).orElseThrow();
      reach(purchase, Step.beforeWrite, List.of(sku));
      entities.persist(stock.sell(purchase.cart().get(sku)));
    }
  }

  /** A buyer pauses only at its cart's first item. */
  private void reach(Purchase purchase, Step step, List<String> skus) {
    String first = purchase.skus().get(0);
    if (purchase.pauseAt() == step && skus.contains(first)) {
      meet(first);
      meet(first);
    }
  }
}
