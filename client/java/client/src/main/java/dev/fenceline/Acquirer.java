package dev.fenceline;

import dev.fenceline.FencelineException.Code;
import dev.fenceline.Hold.Asked;
import dev.fenceline.Hold.Kind;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** The ways to take a lock. All that block end in {@link #admit}, which applies the safeguards. */
final class Acquirer {
  /** Once a group has its first name, it waits at least this long for the others. */
  private static final long RIVAL_GRACE = 50 * Clock.MILLISECOND;

  /** How a thread blocks: {@link Futures#await} or {@link Futures#join}. */
  interface Blocking<E extends Exception> {
    Lease until(CompletableFuture<Lease> acquisition) throws E;
  }

  private interface Collector<E extends Exception> {
    /** Returns whether any lease is new to the thread. If it throws, they are all given back. */
    boolean addTo(List<Lease> leases) throws E;
  }

  /**
   * What a thread asks for.
   *
   * @param names distinct, and in the order of {@link Names#sorted}
   * @param options complete
   * @param isTry whether a busy lock is an answer, and no failure
   * @param strict whether entering a lock that was lost throws, as entering a lost call always does
   */
  record Request(
      Kind kind,
      List<String> names,
      LockOptions options,
      long waitNanos,
      boolean isTry,
      boolean strict) {
    Asked asked() {
      if (!isTry) {
        return Asked.FIRMLY;
      }
      return waitNanos == 0 ? Asked.ONCE : Asked.WITH_A_WAIT;
    }
  }

  private final ClientContext context;
  private final boolean joinsTransactions;
  private final Safeguard[] safeguardsOff;

  Acquirer(ClientContext context, boolean joinsTransactions, Collection<Safeguard> safeguardsOff) {
    this.context = context;
    this.joinsTransactions = joinsTransactions;
    this.safeguardsOff = safeguardsOff.toArray(Safeguard[]::new);
  }

  /**
   * For work on another thread. That work can't see the writes of the caller's transaction, so it
   * queues even if the transaction keeps the lock. Cancelling the result leaves the queue.
   */
  CompletableFuture<Lease> startAsync(String name, LockOptions options, long waitNanos) {
    return new Acquisition(context, Limits.name(name), complete(options), waitNanos).start();
  }

  Lease acquire(String name, LockOptions options, long waitNanos) throws InterruptedException {
    return takeInterruptibly(leases(List.of(name), options, waitNanos, false)).get(0).lease;
  }

  /** Returns null if the lock was busy. */
  Lease tryAcquire(String name, LockOptions options, long waitNanos) throws InterruptedException {
    List<Hold> holds = takeInterruptibly(leases(List.of(name), options, waitNanos, true));
    return holds.isEmpty() ? null : holds.get(0).lease;
  }

  LeaseGroup acquireAll(Collection<String> names, LockOptions options, long waitNanos)
      throws InterruptedException {
    List<Hold> holds = takeInterruptibly(leases(names, options, waitNanos, false));
    return new LeaseGroup(holds.stream().map(hold -> hold.lease).toList());
  }

  /** The client's setting to ignore transactions is for the caller to apply. */
  CriticalSection enter(Collection<String> names, LockOptions options, long waitNanos)
      throws InterruptedException {
    return new CriticalSection(
        takeInterruptibly(
            new Request(
                Kind.CALL, Names.sorted(names), withDefaults(options), waitNanos, false, false)));
  }

  /** The same, with a lease that was acquired for this thread. */
  CriticalSection enter(Lease lease) {
    Request request = new Request(Kind.CALL, List.of(lease.name()), lease.options, 0, false, false);
    return new CriticalSection(admit(request, leases -> leases.add(lease)));
  }

  List<Hold> takeInterruptibly(Request request) throws InterruptedException {
    Futures.checkInterrupt();
    return take(request, Futures::await);
  }

  /** Takes all the names or none, and adds them to the thread's table. Empty if a try fails. */
  <E extends Exception> List<Hold> take(Request request, Blocking<E> blocking) throws E {
    return admit(request, leases -> collectNames(request, blocking, leases));
  }

  /** Takes this many permits of a semaphore or none. Empty if a try fails. */
  <E extends Exception> List<Lease> takePermits(
      String name, int count, LockOptions options, long wait, boolean isTry, Blocking<E> blocking)
      throws E {
    Request request = leases(List.of(name), options, wait, isTry);
    SeveralPermits<E> permits = new SeveralPermits<>(this, request, count, blocking);
    new Reentry(context, name, request).refuseWait();
    return admit(request, leases -> leases.addAll(permits.take())).stream()
        .map(hold -> hold.lease)
        .toList();
  }

  private <E extends Exception> boolean collectNames(
      Request request, Blocking<E> blocking, List<Lease> leases) throws E {
    long waitUntil = Clock.after(Clock.now(), request.waitNanos);
    List<String> missing = new ArrayList<>();
    // Before any wait, so that a thread that would wait for itself fails at once.
    for (String name : request.names) {
      Lease own = new Reentry(context, name, request).share();
      if (own == null) {
        missing.add(name);
      } else {
        leases.add(own);
      }
    }
    boolean isGroup = request.names.size() > 1 && !missing.isEmpty();
    if (isGroup) {
      leases.forEach(Lease::awaitGroup);
    }
    List<Lease> free = takeFreeStart(missing, request, blocking);
    leases.addAll(free);
    // A rival that tried at the same moment is about to give the next name back, or both would
    // fail.
    long graceUntil = free.isEmpty() ? 0 : Clock.now() + RIVAL_GRACE;
    for (String name : missing.subList(free.size(), missing.size())) {
      long wait = Clock.until(waitUntil);
      CompletableFuture<Lease> acquisition =
          start(name, request, Math.max(wait, Clock.until(graceUntil)));
      Lease lease = blocking.until(watched(acquisition, name, request, wait));
      leases.add(lease);
      if (isGroup) {
        lease.awaitGroup();
      }
    }
    if (isGroup) {
      new LeaseGroup(leases).begin();
    }
    leases.sort(Comparator.comparing(Lease::name, Names.ORDER));
    return !missing.isEmpty();
  }

  /**
   * Tries the names at once, and keeps those before the first that is taken. To wait with a later
   * one could deadlock. After an error it keeps none.
   */
  private <E extends Exception> List<Lease> takeFreeStart(
      List<String> names, Request request, Blocking<E> blocking) throws E {
    if (names.size() < 2) {
      return List.of();
    }
    List<CompletableFuture<Lease>> tries = new ArrayList<>();
    List<Lease> free = new ArrayList<>();
    List<Lease> surplus = new ArrayList<>();
    FencelineException failure = null;
    try {
      // A name that a transaction keeps is not asked for again, and may need a wait to be upgraded.
      names.stream()
          .takeWhile(name -> kept(name).isEmpty())
          .map(name -> new Acquisition(context, name, request.options, request.waitNanos))
          .toList()
          .forEach(acquisition -> tries.add(acquisition.tryForGroup()));
      List<Lease> into = free;
      for (CompletableFuture<Lease> each : tries) {
        try {
          into.add(blocking.until(each));
        } catch (FencelineException e) {
          into = surplus;
          if (failure == null && e.code() != Code.BUSY) {
            failure = e;
          }
        }
      }
      if (failure != null) {
        throw failure;
      }
    } catch (Throwable e) {
      tries.forEach(each -> each.cancel(false));
      giveBack(
          tries.stream()
              .filter(each -> !each.isCompletedExceptionally())
              .map(CompletableFuture::join)
              .toList());
      throw e;
    }
    giveBack(surplus);
    return free;
  }

  /** At once, also in a transaction: no work has been done under them. */
  private static void giveBack(List<Lease> leases) {
    leases.stream().map(Lease::abandon).toList().forEach(Futures::join);
  }

  private <E extends Exception> List<Hold> admit(Request request, Collector<E> collector) throws E {
    Holds table = Holds.ofThread();
    List<Lease> leases = new ArrayList<>();
    List<Hold> holds = List.of();
    try {
      boolean isFirstEntry = collector.addTo(leases);
      if (leases.size() > 1) {
        leases.forEach(Lease::checkValid);
      }
      Job job = request.kind == Kind.CALL ? null : Job.current();
      holds =
          leases.stream()
              .map(lease -> new Hold(request.kind, lease, request.names, request.asked(), job))
              .toList();
      holds.forEach(table::add);
      if (isFirstEntry && Libraries.HIBERNATE && request.options.has(Safeguard.FRESH_ENTITIES)) {
        refreshEntities(table, holds);
      }
    } catch (Throwable e) {
      holds.forEach(table::remove);
      giveBack(leases);
      if (request.isTry
          && e instanceof FencelineException failure
          && failure.code() == Code.BUSY
          && !failure.isDeadlock()) {
        return List.of();
      }
      throw e;
    }
    leases.forEach(Lease::joinTransaction);
    return holds;
  }

  /** For a lease that no call encloses. If it is long-lived, no transaction relies on it. */
  LockOptions complete(LockOptions options) {
    LockOptions complete = withDefaults(withClientsTransactions(options));
    return options.request().getLongLived() ? complete.without(Safeguard.COMMIT_GUARD) : complete;
  }

  LockOptions withClientsTransactions(LockOptions options) {
    return joinsTransactions ? options : options.ignoreTransactions();
  }

  LockOptions withDefaults(LockOptions options) {
    return options.withDefaults(context.ttlMs, context.owner).without(safeguardsOff);
  }

  private Request leases(Collection<String> names, LockOptions options, long wait, boolean isTry) {
    return new Request(Kind.LEASE, Names.sorted(names), complete(options), wait, isTry, false);
  }

  /** What the thread's transactions keep of a name. */
  List<Grant> kept(String name) {
    return Holds.ofThread().find(context, name, hold -> hold.kind == Kind.KEPT).stream()
        .map(hold -> hold.lease.grant)
        .filter(grant -> !grant.isReleased())
        .distinct()
        .toList();
  }

  CompletableFuture<Lease> start(String name, Request request, long wait) {
    return Reacquisition.orElse(
        kept(name),
        request.options,
        wait,
        () -> new Acquisition(context, name, request.options, wait).start());
  }

  CompletableFuture<Lease> watched(
      CompletableFuture<Lease> acquisition, String name, Request request, long wait) {
    return wait > 0 && request.options.has(Safeguard.DEADLOCK_CHECK)
        ? DeadlockCheck.over(acquisition, context, name, request)
        : acquisition;
  }

  private static void refreshEntities(Holds table, List<Hold> taken) {
    List<ChangedEntity> changed =
        FreshEntities.refresh(
            () ->
                table.all().stream()
                    .anyMatch(
                        hold -> !taken.contains(hold) && hold.isValid() && hold.coversWork()));
    if (!changed.isEmpty()) {
      taken.get(0).lease.entityCheck = () -> ChangedEntity.check(changed, taken.get(0).names);
    }
  }
}
