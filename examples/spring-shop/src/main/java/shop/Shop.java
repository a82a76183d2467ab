package shop;

import dev.fenceline.FencelineException;
import java.util.Map;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.http.HttpStatus;
import org.springframework.http.ResponseEntity;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;

@SpringBootApplication
@RestController
class Shop {
  private final Checkout checkout;

  Shop(Checkout checkout) {
    this.checkout = checkout;
  }

  public static void main(String[] args) {
    SpringApplication.run(Shop.class, args);
  }

  @PostMapping("/items/{sku}")
  String buyOne(@PathVariable String sku) {
    checkout.sellOne(sku);
    return "sold";
  }

  /** A cart gives the quantity of each item, as in {"mi11": 1, "case": 2}. */
  @PostMapping("/carts")
  String buyCart(@RequestBody Map<String, Integer> cart) {
    if (cart.isEmpty() || cart.values().stream().anyMatch(each -> each == null || each < 1)) {
      throw new Refusal(HttpStatus.BAD_REQUEST, "a cart needs items, and at least 1 of each");
    }
    checkout.sellCart(cart);
    return "sold";
  }

  @ExceptionHandler
  ResponseEntity<String> refuse(Refusal refusal) {
    return ResponseEntity.status(refusal.status).body(refusal.getMessage());
  }

  /** Nothing was sold: the lock was not granted, or the transaction was rolled back. */
  @ExceptionHandler
  ResponseEntity<String> tryAgain(FencelineException failure) {
    return ResponseEntity.status(HttpStatus.SERVICE_UNAVAILABLE).body(failure.code().name());
  }
}
