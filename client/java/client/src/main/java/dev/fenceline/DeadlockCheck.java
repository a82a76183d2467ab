package dev.fenceline;

import dev.fenceline.Acquirer.Request;
import dev.fenceline.Hold.Kind;
import dev.fenceline.v1.Holder;
import dev.fenceline.v1.LockInfo;
import dev.fenceline.v1.Mode;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;

/**
 * Ends one wait if it looks like part of a deadlock. A transaction keeps its locks and its
 * connection until it completes, so it can deadlock although its code takes one lock at a time.
 * Nobody sees the whole cycle. The sign is a holder that stays, and somebody who waits for us.
 */
final class DeadlockCheck {
  /** How long a holder may stay before it is suspected. */
  private static final long STALL_MS = 2_000;

  /** The same, if the cycle could only close through something unseen, such as a row's lock. */
  private static final long LONG_STALL_MS = 30_000;

  private static final long PAUSE_MS = 100;

  private final Holds holds = Holds.ofThread();
  private final long since = Clock.now();
  private final CompletableFuture<Lease> result = new CompletableFuture<>();
  private final ClientContext context;
  private final String name;
  private final LockOptions options;
  private final boolean inTransaction;
  private final boolean hasConnection;

  /** Leases on this name that the thread has acquired. It may have handed them on. */
  private final List<Hold> acquired;

  private DeadlockCheck(ClientContext context, String name, Request request) {
    this.context = context;
    this.name = name;
    options = request.options();
    inTransaction = Libraries.SPRING_TRANSACTIONS && SpringTransaction.isActive();
    hasConnection = inTransaction || Libraries.HIBERNATE && FreshEntities.hasConnection();
    acquired =
        request.kind() == Kind.LEASE
            ? List.of()
            : holds.find(
                context,
                name,
                hold ->
                    hold.kind == Kind.LEASE
                        && hold.isValid()
                        && !hold.mayBeThrottle()
                        && hold.lease.excludes(options)
                        && hold.coversWork());
  }

  /** Call it on the thread that is about to wait. */
  static CompletableFuture<Lease> over(
      CompletableFuture<Lease> acquisition, ClientContext context, String name, Request request) {
    DeadlockCheck check = new DeadlockCheck(context, name, request);
    if (!check.hasConnection && check.acquired.isEmpty()) {
      return acquisition;
    }
    Futures.passOn(acquisition, check.result);
    check.lookAfter(PAUSE_MS);
    return check.result;
  }

  private void lookAfter(long millis) {
    result
        .handle((lease, error) -> false)
        .completeOnTimeout(true, millis, TimeUnit.MILLISECONDS)
        .thenAccept(
            stillWaits -> {
              if (stillWaits) {
                Threads.CALLBACKS.execute(this::look);
              }
            });
  }

  private void look() {
    try {
      List<Holder> holders = inspect(name).getHoldersList();
      // A lease that is ending waits for nobody.
      long stalledMs =
          holders.stream()
              .mapToLong(holder -> holder.getEnding() ? 0 : holder.getHeldMs())
              .min()
              .orElse(0);
      String cycle = stalledMs < STALL_MS ? null : cycle(holders, stalledMs);
      if (cycle == null) {
        lookAfter(Math.max(STALL_MS - stalledMs, Math.min(STALL_MS, waitedMs() / 8 + PAUSE_MS)));
      } else {
        result.completeExceptionally(FencelineException.deadlock(name, cycle));
      }
    } catch (FencelineException reportedByTheWaitItself) {
      lookAfter(STALL_MS);
    }
  }

  /** Describes the likely cycle, or returns null. */
  private String cycle(List<Holder> holders, long stalledMs) {
    if (waitedMs() >= STALL_MS && acquired.stream().anyMatch(Hold::isValid)) {
      return "this thread took that lock with acquire or acquireAll, and has not released it."
          + " Those leases are not re-entrant: use getMultiLock, getLock or withLock";
    }
    if (hasConnection && Holds.ofAllThreads().stream().anyMatch(DeadlockCheck::isStarved)) {
      return "this thread has a database connection, while a lock's holder waits for one from the"
          + " pool. Take the lock before the transaction, and before any query";
    }
    if (!inTransaction) {
      return null;
    }
    if (isStuckUpgrade(holders)) {
      return "this transaction keeps it as a reader, and so may another that wants to write."
          + " Take the write lock first";
    }
    boolean hasStalledLong = Math.min(stalledMs, waitedMs()) >= LONG_STALL_MS;
    return holds.all().stream()
        .filter(hold -> hold.isValid() && hold.lease.options.has(Safeguard.OUTLAST_TRANSACTION))
        .filter(hold -> hold.lease.grant.context == context)
        .map(hold -> hold.lease.name())
        .distinct()
        .filter(held -> Names.ORDER.compare(held, name) > 0 || wantsMorePermitsOf(held))
        .filter(held -> hasStalledLong || inspect(held).getWaiters() > (held.equals(name) ? 1 : 0))
        .findFirst()
        .map(
            held ->
                "this transaction keeps "
                    + Text.quoted(held)
                    + ", which the holder may be waiting for. Take all the locks at once, or in"
                    + " the order of their names")
        .orElse(null);
  }

  /** Two transactions that each keep some permits and want more close a cycle on one name. */
  private boolean wantsMorePermitsOf(String held) {
    return options.request().getMode() == Mode.MODE_SEMAPHORE
        && (name.equals(held) || name.equals(SeveralPermits.gateOf(held)));
  }

  /** The oldest reader waits longer than the others, so that one of them goes on. */
  private boolean isStuckUpgrade(List<Holder> holders) {
    List<Long> own =
        holds.find(context, name, hold -> hold.kind == Kind.KEPT).stream()
            .map(hold -> hold.lease.fencingToken())
            .toList();
    boolean isOldest = own.contains(holders.get(0).getFencingToken());
    return options.limit() == 1
        && !own.isEmpty()
        && holders.stream().anyMatch(holder -> !own.contains(holder.getFencingToken()))
        && waitedMs() >= (isOldest ? 3 : 1) * STALL_MS;
  }

  /** Whether a thread has had a lock for a while, and waits in a pool. Every pool looks alike. */
  private static boolean isStarved(Holds table) {
    long before = Clock.now() - STALL_MS / 2 * Clock.MILLISECOND;
    return table.all().stream()
            .filter(hold -> !hold.mayBeThrottle() && !hold.isLeftOver)
            .anyMatch(hold -> hold.since < before && hold.isValid())
        && table.stacks().stream()
            .flatMap(Arrays::stream)
            .anyMatch(frame -> frame.getMethodName().equals("getConnection"));
  }

  private long waitedMs() {
    return Clock.millis(Clock.now() - since);
  }

  private LockInfo inspect(String lock) {
    return Futures.join(context.inspect(lock));
  }
}
