package shop;

import static dev.fenceline.Safeguard.COMMIT_GUARD;
import static dev.fenceline.Safeguard.DEADLOCK_CHECK;
import static dev.fenceline.Safeguard.FRESH_ENTITIES;
import static dev.fenceline.Safeguard.OUTLAST_TRANSACTION;
import static dev.fenceline.Safeguard.REENTRY;

import dev.fenceline.spring.boot.Locked;
import java.util.List;
import org.springframework.stereotype.Component;

/** An annotation is constant, so each opt-out needs a method. */
@Component
class LockedMethods {
  @Locked("#names")
  void guarded(List<String> names, Runnable work) {
    work.run();
  }

  @Locked(name = "#names", without = FRESH_ENTITIES)
  void withoutFreshEntities(List<String> names, Runnable work) {
    work.run();
  }

  @Locked(name = "#names", without = OUTLAST_TRANSACTION)
  void withoutOutlasting(List<String> names, Runnable work) {
    work.run();
  }

  @Locked(name = "#names", without = COMMIT_GUARD)
  void withoutCommitGuard(List<String> names, Runnable work) {
    work.run();
  }

  @Locked(
      name = "#names",
      without = {OUTLAST_TRANSACTION, COMMIT_GUARD, FRESH_ENTITIES, REENTRY, DEADLOCK_CHECK})
  void withoutAny(List<String> names, Runnable work) {
    work.run();
  }
}
