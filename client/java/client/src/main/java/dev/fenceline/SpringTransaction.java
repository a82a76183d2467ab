package dev.fenceline;

import dev.fenceline.Hold.Kind;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/** The locks of one Spring transaction: those that it keeps, and those that it relies on. */
final class SpringTransaction implements TransactionSynchronization {
  /** How long a commit waits for the gateway. After that, it relies on the client's own clock. */
  private static final long CONFIRMATION_SECONDS = 1;

  private final Holds table = Holds.ofThread();

  /** Freed sooner, these would let the next holder read what this one has not yet committed. */
  private final Map<Grant, Hold> kept = new LinkedHashMap<>();

  /** The loss of any of these rolls it back. */
  private final Set<Grant> guards = new LinkedHashSet<>();

  /** The open leases that have a {@link Lease#entityCheck}. */
  private final Set<Lease> withChangedEntities = new LinkedHashSet<>();

  private RuntimeException refusal;

  static boolean isActive() {
    return TransactionSynchronizationManager.isActualTransactionActive()
        && TransactionSynchronizationManager.isSynchronizationActive();
  }

  /** The calling thread's, which must be active. */
  static SpringTransaction current() {
    SpringTransaction transaction = find();
    if (transaction == null) {
      transaction = new SpringTransaction();
      TransactionSynchronizationManager.registerSynchronization(transaction);
    }
    return transaction;
  }

  /** Null if it has no lock. Spring sets a suspended transaction's synchronizations aside. */
  static SpringTransaction find() {
    for (TransactionSynchronization each :
        TransactionSynchronizationManager.getSynchronizations()) {
      if (each instanceof SpringTransaction ours) {
        return ours;
      }
    }
    return null;
  }

  void keep(Lease lease) {
    if (!kept.containsKey(lease.grant) && lease.grant.joinTransaction()) {
      Hold hold = new Hold(Kind.KEPT, lease);
      kept.put(lease.grant, hold);
      table.add(hold);
    }
  }

  void guard(Lease lease) {
    guards.add(lease.grant);
  }

  void watchEntities(Lease lease) {
    withChangedEntities.add(lease);
  }

  /** Later changes are not made under this lease, so its entities are checked now. */
  void leave(Lease lease) {
    withChangedEntities.remove(lease);
    try {
      lease.checkEntities();
    } catch (IllegalStateException e) {
      refusal = e;
    }
  }

  /** Throwing rolls the transaction back. Only the gateway knows of a recent revocation. */
  @Override
  public void beforeCommit(boolean readOnly) {
    if (!readOnly) {
      List.copyOf(withChangedEntities).forEach(this::leave);
      if (refusal != null) {
        throw refusal;
      }
    }
    CompletableFuture.allOf(
            guards.stream()
                .filter(grant -> !grant.isReleased())
                .map(grant -> grant.renew(0))
                .toArray(CompletableFuture[]::new))
        .orTimeout(CONFIRMATION_SECONDS, TimeUnit.SECONDS)
        .exceptionally(judgedBelow -> null)
        .join();
    checkGuards();
  }

  boolean isGuarded() {
    return !guards.isEmpty();
  }

  void checkGuards() {
    guards.forEach(Grant::checkNotLost);
  }

  @Override
  public void afterCompletion(int status) {
    kept.values().forEach(table::remove);
    kept.keySet().stream().map(SpringTransaction::free).toList().forEach(CompletableFuture::join);
  }

  private static CompletableFuture<?> free(Grant grant) {
    return grant
        .leaveTransaction()
        .exceptionally(
            error -> {
              Log.warn(
                  "the lease on "
                      + Text.quoted(grant.name())
                      + " was not freed after its transaction",
                  error);
              return null;
            });
  }
}
