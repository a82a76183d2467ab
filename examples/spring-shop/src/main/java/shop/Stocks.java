package shop;

import org.springframework.data.jpa.repository.JpaRepository;
import org.springframework.data.jpa.repository.Modifying;
import org.springframework.data.jpa.repository.Query;

interface Stocks extends JpaRepository<Stock, String> {
  /** Returns 0 if a later holder of the lock has been here. */
  @Modifying
  @Query("update Stock set fence = :token where sku = :sku and fence <= :token")
  int raiseFence(String sku, long token);
}
