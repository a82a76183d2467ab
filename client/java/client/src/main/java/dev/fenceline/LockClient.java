package dev.fenceline;

import dev.fenceline.v1.Answer;
import dev.fenceline.v1.ForceReleaseRequest;
import dev.fenceline.v1.ForceReleaseResponse;
import dev.fenceline.v1.ListLocksRequest;
import dev.fenceline.v1.ListLocksResponse;
import dev.fenceline.v1.LockInfo;
import dev.fenceline.v1.Operation;
import dev.fenceline.v1.TopRequest;
import dev.fenceline.v1.TopResponse;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.function.Consumer;
import java.util.function.Function;

/**
 * Takes locks through Fenceline gateways. Make one for the application, and share it between
 * threads. It does not keep the JVM alive.
 *
 * <p>A call that fails throws {@link FencelineException}. An argument out of range throws {@link
 * IllegalArgumentException} before anything is sent.
 */
public class LockClient implements AutoCloseable {
  private static final long DEFAULT_WAIT = 30 * Clock.SECOND;
  private static final int DEFAULT_MAX_ITEMS = 100;
  private static final LockOptions EXCLUSIVE = LockOptions.exclusive();
  private static final LockOptions SHARED = LockOptions.shared();

  /** Work to do under a lock. */
  @FunctionalInterface
  public interface Work<T, E extends Exception> {
    T run(Lease lease) throws E;
  }

  final ClientContext context;
  final Acquirer acquirer;
  private final Permits permits = new Permits();

  /**
   * Only for {@code FakeLockClient}: a client whose gateway is a function. That function must not
   * block. Cancelling its result withdraws the operation.
   */
  protected LockClient(
      ClientBuilder settings, Function<Operation, CompletableFuture<Answer>> gateway) {
    this(settings, new InProcessDial(gateway));
  }

  LockClient(ClientBuilder settings, Dial dial) {
    context = settings.context(dial);
    acquirer = new Acquirer(context, settings.joinsTransactions(), settings.safeguardsOff());
  }

  public static ClientBuilder builder() {
    return new ClientBuilder(System.getenv());
  }

  public Lease acquire(String name) throws InterruptedException {
    return acquire(name, EXCLUSIVE);
  }

  /**
   * Waits for the lock, 30 s by default. An interrupt leaves the queue. It is not re-entrant.
   *
   * @throws FencelineException {@code BUSY} if it was still taken when the wait ended
   */
  public Lease acquire(String name, LockOptions options) throws InterruptedException {
    return acquirer.acquire(name, options, options.waitNanos(DEFAULT_WAIT));
  }

  public Optional<Lease> tryAcquire(String name) throws InterruptedException {
    return tryAcquire(name, EXCLUSIVE);
  }

  /**
   * Tries once, unless the options set a wait. Empty if the lock is taken or others wait for it.
   */
  public Optional<Lease> tryAcquire(String name, LockOptions options) throws InterruptedException {
    return Optional.ofNullable(acquirer.tryAcquire(name, options, options.waitNanos(0)));
  }

  public LeaseGroup acquireAll(Collection<String> names) throws InterruptedException {
    return acquireAll(names, EXCLUSIVE);
  }

  /**
   * Takes all the locks or none, within one wait. It tries them all at once. If one is taken, it
   * waits for them in the order of their UTF-8 bytes, as every client does, so two groups cannot
   * deadlock. A fixed lease time starts when all have come.
   *
   * @throws FencelineException {@code BUSY} if one was still taken when the wait ended
   */
  public LeaseGroup acquireAll(Collection<String> names, LockOptions options)
      throws InterruptedException {
    return acquirer.acquireAll(names, options, options.waitNanos(DEFAULT_WAIT));
  }

  /**
   * Takes this many permits of a semaphore or none, within one wait. Each is a lease. A fixed lease
   * time starts when all have come. See {@link FencedSemaphore}.
   *
   * @param options from {@link LockOptions#semaphore}
   * @throws FencelineException {@code BUSY} if too few were free when the wait ended
   */
  public LeaseGroup acquirePermits(String name, int count, LockOptions options)
      throws InterruptedException {
    return new LeaseGroup(permits(name, count, options, options.waitNanos(DEFAULT_WAIT), false));
  }

  /** Tries once, unless the options set a wait. */
  public Optional<LeaseGroup> tryAcquirePermits(String name, int count, LockOptions options)
      throws InterruptedException {
    List<Lease> leases = permits(name, count, options, options.waitNanos(0), true);
    return leases.isEmpty() ? Optional.empty() : Optional.of(new LeaseGroup(leases));
  }

  public CompletableFuture<Lease> acquireAsync(String name) {
    return acquireAsync(name, EXCLUSIVE);
  }

  /** Cancelling this future, or timing it out, leaves the queue. */
  public CompletableFuture<Lease> acquireAsync(String name, LockOptions options) {
    return Futures.forUser(start(name, options, DEFAULT_WAIT), lease -> lease, null);
  }

  public CompletableFuture<Optional<Lease>> tryAcquireAsync(String name) {
    return tryAcquireAsync(name, EXCLUSIVE);
  }

  public CompletableFuture<Optional<Lease>> tryAcquireAsync(String name, LockOptions options) {
    return Futures.forUser(start(name, options, 0), Optional::of, Optional.empty());
  }

  public <T, E extends Exception> T withLock(String name, Work<T, E> work)
      throws E, InterruptedException {
    return withLock(name, EXCLUSIVE, work);
  }

  /**
   * Acquires the lock, does the work and releases the lock. If the thread holds the lock already,
   * the work shares that lease.
   *
   * @throws FencelineException {@code LEASE_LOST} if the lease was lost during the work, or {@code
   *     CLOSED} if the client was closed
   */
  public <T, E extends Exception> T withLock(String name, LockOptions options, Work<T, E> work)
      throws E, InterruptedException {
    return enter(List.of(name), acquirer.withClientsTransactions(options)).run(work);
  }

  /**
   * The first half of {@link #withLock}, for an interceptor such as that of {@code @Locked}. It
   * takes all the names or none. The client's setting to ignore transactions does not apply.
   */
  public CriticalSection enter(Collection<String> names, LockOptions options)
      throws InterruptedException {
    return acquirer.enter(names, options, options.waitNanos(DEFAULT_WAIT));
  }

  /**
   * Holds the lock until the stage that the work returns is complete. Cancelling the result leaves
   * the queue, but never takes the lock from work that has begun.
   */
  public <T> CompletableFuture<T> withLockAsync(
      String name, LockOptions options, Function<Lease, ? extends CompletionStage<T>> work) {
    CompletableFuture<Lease> acquired = acquireAsync(name, options);
    CompletableFuture<T> result = new CompletableFuture<>();
    acquired
        .thenComposeAsync(lease -> lease.closeAfter(work), Threads.CALLBACKS)
        .whenComplete(
            (value, error) -> {
              if (error == null) {
                result.complete(value);
              } else {
                result.completeExceptionally(error);
              }
            });
    result.whenComplete((value, error) -> acquired.cancel(false));
    return result;
  }

  public <I, R> Batcher<I, R> batcher(Batcher.Work<I, R> work) {
    return batcher(EXCLUSIVE, work);
  }

  public <I, R> Batcher<I, R> batcher(LockOptions options, Batcher.Work<I, R> work) {
    return batcher(options, DEFAULT_MAX_ITEMS, work);
  }

  /**
   * For a hot lock: one lease serves all the items that wait for a name in this process. Make it
   * once, and share it between threads.
   *
   * @param options exclusive. The wait, 30 s by default, counts for each item
   * @param maxItems the most in one batch: 1 to 1,000,000, and 100 by default
   */
  public <I, R> Batcher<I, R> batcher(LockOptions options, int maxItems, Batcher.Work<I, R> work) {
    return new Batcher<>(this, options, options.waitNanos(DEFAULT_WAIT), maxItems, work);
  }

  /** A re-entrant lock. It is the same lock as the write lock of this name. */
  public FencedLock getLock(String name) {
    return getMultiLock(name);
  }

  /** One re-entrant lock over several names. It takes all or none, as {@link #acquireAll} does. */
  public FencedLock getMultiLock(Collection<String> names) {
    return new FencedLock(this, Names.sorted(names), EXCLUSIVE, false);
  }

  public FencedLock getMultiLock(String... names) {
    return getMultiLock(List.of(names));
  }

  public FencedReadWriteLock getReadWriteLock(String name) {
    FencedLock readLock = new FencedLock(this, Names.sorted(List.of(name)), SHARED, false);
    return new FencedReadWriteLock(readLock, getLock(name));
  }

  public FencedSemaphore getSemaphore(String name, int permits) {
    return new FencedSemaphore(this, this.permits, Limits.name(name), permits);
  }

  public Election election(String name) {
    return new Election(this, Limits.name(name));
  }

  /** Says who holds a lock, how many wait, and who the first of those are. */
  public LockInfo inspect(String name) {
    return Futures.join(context.inspect(Limits.name(name)));
  }

  /**
   * Tells the listener what {@link #inspect} would: now, and whenever a holder comes, goes or is
   * revoked. It may skip a brief state, but always arrives at the current one. The listener is
   * called on a background thread, one call at a time, and may block.
   *
   * @throws FencelineException if the first state can't be read. After that, the watch continues
   *     through any outage.
   */
  public Watch watch(String name, Consumer<? super LockInfo> listener) {
    return Watch.start(context, Limits.name(name), Objects.requireNonNull(listener, "listener"));
  }

  public TopResponse top() {
    return top("", 10);
  }

  /**
   * Names the locks under a prefix with the most waiting, refusals and hold time in the last
   * minute, over all gateways.
   *
   * @param limit how many to name for each of those three: 1 to 50
   */
  public TopResponse top(String prefix, int limit) {
    TopRequest.Builder request =
        TopRequest.newBuilder()
            .setPrefix(Limits.prefix(prefix))
            .setLimit(Limits.count("the limit", limit, 50));
    return Futures.join(context.ask(Operation.newBuilder().setTop(request))).getTop();
  }

  /** Lists every lock under a prefix that has a holder or a waiter. */
  public List<LockInfo> list(String prefix) {
    ListLocksRequest.Builder request =
        ListLocksRequest.newBuilder().setPrefix(Limits.prefix(prefix)).setPageSize(1_000);
    List<LockInfo> locks = new ArrayList<>();
    do {
      ListLocksResponse page =
          Futures.join(context.ask(Operation.newBuilder().setListLocks(request))).getListLocks();
      locks.addAll(page.getLocksList());
      request.setPageToken(page.getNextPageToken());
    } while (!request.getPageToken().isEmpty());
    return locks;
  }

  /** Revokes somebody's lease: it can't be renewed, and ends at its deadline at the latest. */
  public ForceReleaseResponse forceRelease(String name, long fencingToken, String reason) {
    return revoke(name, fencingToken, reason, false);
  }

  /** Ends somebody's lease at once. A holder that is still alive overlaps with the next one. */
  public ForceReleaseResponse forceReleaseNow(String name, long fencingToken, String reason) {
    return revoke(name, fencingToken, reason, true);
  }

  /**
   * Ends the waits, stops renewing and tells the holders. It frees no lock, since its work may
   * still be going on. A release that comes later still gets through.
   */
  @Override
  public void close() {
    context.close();
  }

  /** Only for {@code FakeLockClient}: tells this client's holders of these leases of their loss. */
  protected final void tellOfRevocation(String name, Set<Long> fencingTokens) {
    if (!context.isClosed()) {
      context.tellOfRevocation(name, fencingTokens);
    }
  }

  List<Lease> permits(String name, int count, LockOptions options, long wait, boolean isTry)
      throws InterruptedException {
    Futures.checkInterrupt();
    return acquirer.takePermits(name, count, options, wait, isTry, Futures::await);
  }

  private CompletableFuture<Lease> start(String name, LockOptions options, long defaultWait) {
    return acquirer.startAsync(name, options, options.waitNanos(defaultWait));
  }

  private ForceReleaseResponse revoke(String name, long fencingToken, String reason, boolean now) {
    ForceReleaseRequest.Builder request =
        ForceReleaseRequest.newBuilder()
            .setName(Limits.name(name))
            .setFencingToken(fencingToken)
            .setReason(Limits.text("the reason", reason, 0, 256))
            .setImmediate(now);
    return Futures.join(context.ask(Operation.newBuilder().setForceRelease(request)))
        .getForceRelease();
  }
}
