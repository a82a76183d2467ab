package shop;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.fenceline.LockClient;
import jakarta.persistence.Entity;
import jakarta.persistence.EntityManager;
import jakarta.persistence.Id;
import jakarta.persistence.Version;
import java.util.List;
import org.springframework.dao.OptimisticLockingFailureException;
import org.springframework.transaction.support.TransactionTemplate;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RestController;

/** Two ordinary patterns that the safeguards must not break: a throttle, and a version. */
@RestController
class Vouchers {
  @Entity(name = "Voucher")
  static class Voucher {
    @Id String code;
    @Version long version;
    int uses;
  }

  private final LockClient locks;
  private final LockedMethods methods;
  private final EntityManager entities;
  private final TransactionTemplate transaction;

  Vouchers(
      LockClient locks,
      LockedMethods methods,
      EntityManager entities,
      TransactionTemplate transaction) {
    this.locks = locks;
    this.methods = methods;
    this.entities = entities;
    this.transaction = transaction;
  }

  /** The lease is left to run out, on a thread that goes back to the pool. */
  @PostMapping("/throttle/{user}")
  String throttle(@PathVariable String user) throws InterruptedException {
    return locks.getLock("throttle:" + user).tryLock(0, 500, MILLISECONDS) ? "passed" : "throttled";
  }

  @PostMapping("/vouchers/{code}")
  String use(@PathVariable String code) {
    Voucher voucher = entities.find(Voucher.class, code);
    try {
      methods.guarded(
          List.of("voucher:" + code),
          () -> transaction.executeWithoutResult(status -> voucher.uses++));
      return "used";
    } catch (OptimisticLockingFailureException e) {
      return "changed meanwhile";
    }
  }
}
