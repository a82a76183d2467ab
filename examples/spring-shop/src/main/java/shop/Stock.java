package shop;

import jakarta.persistence.Entity;
import jakarta.persistence.Id;
import org.springframework.http.HttpStatus;

@Entity
class Stock {
  @Id private String sku;
  private int remaining;

  /** The highest fencing token that has read this row. */
  private long fence;

  Sale sell(int quantity) {
    if (quantity > remaining) {
      throw new Refusal(HttpStatus.CONFLICT, "sold out");
    }
    remaining -= quantity;
    return new Sale(sku, quantity, fence);
  }
}
