package dev.fenceline;

import dev.fenceline.v1.Mode;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;

/**
 * Takes a number of a semaphore's permits, or none. Two callers that each held a part could wait
 * for each other, so only the holder of the semaphore's gate collects more than one.
 */
final class SeveralPermits {
  /** Every client must use the same gate. */
  private static final String GATE_SUFFIX = "#gate";

  /** The gate may be taken for a moment while enough permits are free. */
  private static final long MIN_GATE_WAIT = Clock.SECOND;

  /** Asked for together, they keep their places side by side. More could fill a gateway's cap. */
  private static final int BATCH = 64;

  interface Taking<E extends Exception> {
    List<Lease> run() throws E;
  }

  private final LockClient client;
  private final String name;
  private final int count;
  private final LockOptions options;
  private final long waitUntil;
  private final List<CompletableFuture<Lease>> asked = new ArrayList<>();
  private final List<Lease> permits = new ArrayList<>();

  /** Fails if the gate or a permit is lost meanwhile. */
  private final CompletableFuture<Lease> loss = new CompletableFuture<>();

  private boolean interruptible;
  private CompletableFuture<Lease> gate;

  SeveralPermits(LockClient client, String name, int count, LockOptions options, long waitNanos) {
    if (options.request().getMode() != Mode.MODE_SEMAPHORE) {
      throw new IllegalArgumentException("permits need the options of LockOptions.semaphore(n)");
    }
    this.client = client;
    this.name = Limits.name(name);
    this.count = Limits.count("the number of permits", count, options.request().getMaxHolders());
    this.options = client.acquirer.complete(options);
    waitUntil = Clock.after(Clock.now(), waitNanos);
  }

  static <E extends Exception> Optional<List<Lease>> unlessBusy(Taking<E> taking) throws E {
    try {
      return Optional.of(taking.run());
    } catch (FencelineException e) {
      if (e.code() != FencelineException.Code.BUSY) {
        throw e;
      }
      return Optional.empty();
    }
  }

  /** Throws {@code BUSY} if they were not all free within the wait. */
  List<Lease> take() throws InterruptedException {
    Futures.checkInterrupt();
    interruptible = true;
    return collectOrGiveBack();
  }

  List<Lease> takeUninterruptibly() {
    try {
      return collectOrGiveBack();
    } catch (InterruptedException e) {
      throw new AssertionError(e);
    }
  }

  private List<Lease> collectOrGiveBack() throws InterruptedException {
    try {
      collect();
    } catch (Throwable e) {
      // The permits go first, so that the gate's next holder finds them free.
      asked.stream().map(SeveralPermits::giveBack).toList().forEach(Futures::join);
      throw e;
    } finally {
      if (gate != null) {
        giveBack(gate);
      }
    }
    permits.forEach(Lease::joinTransaction);
    return permits;
  }

  private void collect() throws InterruptedException {
    // What the thread's transaction keeps needs no gate, whose holder may be waiting for just that.
    ask((int) Math.min(count, keptByTransaction()));
    if (count - permits.size() > 1) {
      takeGate();
    }
    // A caller's limit on waiters must not count its own places.
    int batch = options.request().getMaxWaiters() > 0 ? 1 : BATCH;
    while (permits.size() < count) {
      ask(Math.min(batch, count - permits.size()));
    }
    if (count > 1 && options.renewedToMs() == 0) {
      startFixedTime();
    }
    permits.forEach(Lease::checkValid);
  }

  private long keptByTransaction() {
    return Transactions.keptFor(client.context, name).stream().filter(Grant::isOnlyKept).count();
  }

  private void takeGate() throws InterruptedException {
    LockOptions renewed =
        LockOptions.exclusive().owner(options.request().getOwner()).ignoreTransactions();
    int maxWaiters = options.request().getMaxWaiters();
    renewed = maxWaiters > 0 ? renewed.maxWaiters(maxWaiters) : renewed;
    renewed = options.request().getLongLived() ? renewed.longLived() : renewed;
    String gateName =
        Limits.text("a semaphore's name with #gate", name + GATE_SUFFIX, 1, Limits.MAX_NAME_BYTES);
    gate = client.acquirer.start(gateName, renewed, Math.max(MIN_GATE_WAIT, waitLeft()));
    await(gate);
  }

  private void ask(int more) throws InterruptedException {
    for (int i = 0; i < more; i++) {
      asked.add(client.acquirer.start(name, options, waitLeft()));
    }
    while (permits.size() < asked.size()) {
      Lease permit = await(asked.get(permits.size()));
      permits.add(permit);
      if (count > 1) {
        // Even a fixed lease must last until the others have come.
        permit.keepRenewed(options.request().getTtlMs());
      }
    }
  }

  private void startFixedTime() {
    Duration ttl = Duration.ofMillis(options.request().getTtlMs());
    permits.forEach(permit -> permit.keepRenewed(0));
    permits.stream().map(permit -> permit.renewal(ttl)).toList().forEach(Futures::join);
  }

  private Lease await(CompletableFuture<Lease> acquisition) throws InterruptedException {
    CompletableFuture<Lease> first = acquisition.applyToEither(loss, lease -> lease);
    Lease lease = interruptible ? Futures.await(first) : Futures.join(first);
    lease.renewer().lost.thenAccept(loss::completeExceptionally);
    return lease;
  }

  private long waitLeft() {
    return waitUntil == Clock.NEVER ? Clock.NEVER : Math.max(0, waitUntil - Clock.now());
  }

  private static CompletableFuture<?> giveBack(CompletableFuture<Lease> acquisition) {
    acquisition.cancel(false);
    return acquisition.thenCompose(Lease::abandon).exceptionally(notGranted -> null);
  }
}
