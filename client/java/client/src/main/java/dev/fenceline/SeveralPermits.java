package dev.fenceline;

import dev.fenceline.Acquirer.Blocking;
import dev.fenceline.Acquirer.Request;
import dev.fenceline.v1.Mode;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/**
 * Takes a number of a semaphore's permits, or none. Two callers that each held a part could wait
 * for each other, so only the holder of the semaphore's gate collects more than one.
 */
final class SeveralPermits<E extends Exception> {
  /** Every client must use the same gate. */
  private static final String GATE_SUFFIX = "#gate";

  /** The gate may be taken for a moment while enough permits are free. */
  private static final long MIN_GATE_WAIT = Clock.SECOND;

  /** Asked for together, they keep their places side by side. More could fill a gateway's cap. */
  private static final int BATCH = 64;

  private final Acquirer acquirer;
  private final Request request;
  private final Blocking<E> blocking;
  private final String name;
  private final int count;
  private final LockOptions options;
  private final long waitUntil;
  private final List<CompletableFuture<Lease>> asked = new ArrayList<>();
  private final List<Lease> permits = new ArrayList<>();

  /** Fails if the gate or a permit is lost meanwhile. */
  private final CompletableFuture<Lease> loss = new CompletableFuture<>();

  private CompletableFuture<Lease> gate;

  SeveralPermits(Acquirer acquirer, Request request, int count, Blocking<E> blocking) {
    options = request.options();
    if (options.request().getMode() != Mode.MODE_SEMAPHORE) {
      throw new IllegalArgumentException("permits need the options of LockOptions.semaphore(n)");
    }
    this.acquirer = acquirer;
    this.request = request;
    this.blocking = blocking;
    this.count = Limits.count("the number of permits", count, options.limit());
    name = request.names().get(0);
    waitUntil = Clock.after(Clock.now(), request.waitNanos());
  }

  static String gateOf(String name) {
    return name + GATE_SUFFIX;
  }

  /** Throws {@code BUSY} if they were not all free within the wait. */
  List<Lease> take() throws E {
    try {
      collect();
      return permits;
    } catch (Throwable e) {
      // The permits go first, so that the gate's next holder finds them free.
      asked.stream().map(SeveralPermits::giveBack).toList().forEach(Futures::join);
      throw e;
    } finally {
      if (gate != null) {
        giveBack(gate);
      }
    }
  }

  private void collect() throws E {
    // What the thread's transaction keeps needs no gate, whose holder may be waiting for just that.
    ask((int) acquirer.kept(name).stream().filter(Grant::isOnlyKept).limit(count).count());
    if (count - permits.size() > 1) {
      takeGate();
    }
    // A caller's limit on waiters must not count its own places.
    int batch = options.request().getMaxWaiters() > 0 ? 1 : BATCH;
    while (permits.size() < count) {
      ask(Math.min(batch, count - permits.size()));
    }
    if (count > 1) {
      new LeaseGroup(permits).begin();
    }
  }

  private void takeGate() throws E {
    LockOptions renewed = LockOptions.exclusive().owner(options.request().getOwner());
    int maxWaiters = options.request().getMaxWaiters();
    renewed = maxWaiters > 0 ? renewed.maxWaiters(maxWaiters) : renewed;
    renewed = options.request().getLongLived() ? renewed.longLived() : renewed;
    String gateName =
        Limits.text("a semaphore's name with #gate", gateOf(name), 1, Limits.MAX_NAME_BYTES);
    gate = acquirer.startAsync(gateName, renewed, Math.max(MIN_GATE_WAIT, Clock.until(waitUntil)));
    await(gate, gateName);
  }

  private void ask(int more) throws E {
    for (int i = 0; i < more; i++) {
      asked.add(acquirer.start(name, request, Clock.until(waitUntil)));
    }
    while (permits.size() < asked.size()) {
      Lease permit = await(asked.get(permits.size()), name);
      permits.add(permit);
      if (count > 1) {
        permit.awaitGroup();
      }
    }
  }

  private Lease await(CompletableFuture<Lease> acquisition, String lock) throws E {
    CompletableFuture<Lease> watched =
        acquirer.watched(acquisition, lock, request, Clock.until(waitUntil));
    Lease lease = blocking.until(watched.applyToEither(loss, granted -> granted));
    lease.renewer().lost.thenAccept(loss::completeExceptionally);
    return lease;
  }

  private static CompletableFuture<?> giveBack(CompletableFuture<Lease> acquisition) {
    acquisition.cancel(false);
    return acquisition.thenCompose(Lease::abandon).exceptionally(notGranted -> false);
  }
}
