package shop;

import jakarta.persistence.Column;
import jakarta.persistence.Entity;
import jakarta.persistence.GeneratedValue;
import jakarta.persistence.GenerationType;
import jakarta.persistence.Id;

@Entity
class Sale {
  @Id
  @GeneratedValue(strategy = GenerationType.IDENTITY)
  private Long id;

  @Column private String sku;
  @Column private int quantity;
  @Column private long fencingToken;

  protected Sale() {}

  Sale(String sku, int quantity, long fencingToken) {
    this.sku = sku;
    this.quantity = quantity;
    this.fencingToken = fencingToken;
  }
}
