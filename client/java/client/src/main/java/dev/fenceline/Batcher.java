package dev.fenceline;

import dev.fenceline.FencelineException.Code;
import dev.fenceline.v1.Mode;
import java.util.AbstractList;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.RandomAccess;
import java.util.Set;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReferenceArray;

/**
 * Serves many callers of a hot lock with one lease: see {@link LockClient#batcher}. It never runs
 * the work twice for an item.
 *
 * @param <I> what a caller hands in
 * @param <R> what it gets back
 */
public final class Batcher<I, R> {
  private static final int MAX_ITEMS = 1_000_000;

  /** Runs as under {@link LockClient#withLock}, on a thread that belongs to no caller. */
  @FunctionalInterface
  public interface Work<I, R> {
    /** Returns one result for each item, in their order. If it throws, all their callers fail. */
    List<? extends R> run(Lease lease, Items<I> items) throws Exception;
  }

  /** The items of one batch, oldest first. Read-only, since a result is matched by its index. */
  public static final class Items<I> extends AbstractList<I> implements RandomAccess {
    private final List<I> items;
    private final AtomicReferenceArray<Exception> errors;

    private Items(List<I> items) {
      this.items = items;
      errors = new AtomicReferenceArray<>(items.size());
    }

    /** Gives one item's caller this error, in place of its result. That result may be null. */
    public void fail(int index, Exception error) {
      errors.set(index, Objects.requireNonNull(error, "error"));
    }

    @Override
    public I get(int index) {
      return items.get(index);
    }

    @Override
    public int size() {
      return items.size();
    }
  }

  private final ClientContext context;
  private final Acquirer acquirer;
  private final LockOptions options;
  private final long wait;
  private final int maxItems;
  private final Work<I, R> work;
  private final ClassLoader classLoader = Thread.currentThread().getContextClassLoader();

  /** Its monitor guards the lines too. */
  private final Map<String, Line> lines = new HashMap<>();

  Batcher(LockClient client, LockOptions options, long waitNanos, int maxItems, Work<I, R> work) {
    if (options.request().getMode() != Mode.MODE_EXCLUSIVE) {
      throw new IllegalArgumentException("a batcher's options must be LockOptions.exclusive()");
    }
    context = client.context;
    acquirer = client.acquirer;
    this.options = acquirer.withDefaults(acquirer.withClientsTransactions(options));
    this.maxItems = Limits.count("maxItems", maxItems, MAX_ITEMS);
    this.work = Objects.requireNonNull(work, "work");
    wait = waitNanos;
  }

  /**
   * Hands in an item, and returns its result once its batch has ended. It throws what the work
   * threw: a checked exception as the cause of a {@link CompletionException}.
   *
   * @throws InterruptedException if the item was left out. Once its batch has started, the call
   *     waits for the outcome, and leaves the thread interrupted
   * @throws FencelineException {@code BUSY} if the wait ended first, or {@code LEASE_LOST} if the
   *     lease was lost during the work
   * @throws IllegalStateException if this thread is in a transaction, or holds the name
   */
  public R call(String name, I item) throws InterruptedException {
    Futures.checkInterrupt();
    Caller caller = add(name, item, Runnable::run);
    try {
      caller.get();
    } catch (InterruptedException e) {
      if (caller.cancel(false)) {
        throw e;
      }
      Thread.currentThread().interrupt();
    } catch (ExecutionException thrownBelow) {
      return outcomeOf(caller);
    }
    return outcomeOf(caller);
  }

  /**
   * The same, as a future. To cancel it, or to time it out, leaves the item out. Once its batch has
   * started, neither has any effect.
   */
  public CompletableFuture<R> callAsync(String name, I item) {
    return add(name, item, Threads.CALLBACKS);
  }

  private R outcomeOf(Caller caller) {
    try {
      return caller.join();
    } catch (CompletionException e) {
      if (e.getCause() instanceof RuntimeException unchecked) {
        throw unchecked instanceof FencelineException failure ? failure.here() : unchecked;
      }
      if (e.getCause() instanceof Error error) {
        throw error;
      }
      throw e;
    }
  }

  private Caller add(String name, I item, Executor answersOn) {
    context.prefix.before(Limits.name(name)); // Refuses a name that is too long.
    checkThread(name);
    synchronized (lines) {
      Line line = lines.computeIfAbsent(name, Line::new);
      Caller caller = new Caller(line, item, answersOn);
      line.callers.add(caller);
      if (line.callers.size() == 1) {
        // The gateway times this first wait. An alarm could call a free lock busy while connecting.
        line.queue();
      }
      return caller;
    }
  }

  private void checkThread(String name) {
    if (Libraries.SPRING_TRANSACTIONS && SpringTransaction.isActive()) {
      throw new IllegalStateException(
          "a batcher's work runs on another thread, so it can't be part of this thread's"
              + " transaction: call the batcher outside it, and begin a transaction in the work");
    }
    Leadership term = Leadership.ofCallback();
    if (term != null && term.keeps(context, name)
        || !Holds.ofThread().find(context, name, Hold::isValid).isEmpty()) {
      throw new IllegalStateException(
          "the batch would wait for this thread's own lease on "
              + Text.quoted(name)
              + ": release it first, or do the work under it");
    }
  }

  /** The results must be copied under the lease, since a list may compute them late. */
  private List<R> resultsOf(Lease lease, Items<I> items) throws Exception {
    List<? extends R> returned = work.run(lease, items);
    List<R> results = returned == null ? List.of() : new ArrayList<>(returned);
    if (results.size() != items.size()) {
      throw new IllegalStateException(
          "the batcher's work has run, but returned "
              + (returned == null ? "null" : "a list of " + results.size())
              + ": it must return "
              + items.size()
              + ", one for each item");
    }
    return results;
  }

  private void serve(List<Caller> batch, Lease lease) {
    Items<I> items = new Items<>(batch.stream().map(caller -> caller.item).toList());
    List<R> results;
    try {
      Thread.currentThread().setContextClassLoader(classLoader);
      results = acquirer.enter(lease).run(held -> resultsOf(held, items));
    } catch (Throwable e) {
      batch.forEach(caller -> caller.fail(e));
      return;
    }
    for (int index = 0; index < batch.size(); index++) {
      Exception error = items.errors.get(index);
      if (error == null) {
        batch.get(index).succeed(results.get(index));
      } else {
        batch.get(index).fail(error);
      }
    }
  }

  /** Its user can end it only while its item is in the line, so "cancelled" means "not done". */
  private final class Caller extends CompletableFuture<R> {
    final I item;
    final long waitsUntil = Clock.now() + wait;
    private final Line line;
    private final Executor answersOn;

    Caller(Line line, I item, Executor answersOn) {
      this.line = line;
      this.item = item;
      this.answersOn = answersOn;
    }

    @Override
    public boolean cancel(boolean interrupt) {
      return line.remove(this) ? super.cancel(interrupt) : isCancelled();
    }

    @Override
    public boolean complete(R value) {
      return line.remove(this) && super.complete(value);
    }

    @Override
    public boolean completeExceptionally(Throwable error) {
      return line.remove(this) && super.completeExceptionally(error);
    }

    void succeed(R result) {
      answersOn.execute(() -> super.complete(result));
    }

    void fail(Throwable error) {
      Throwable notACancel =
          error instanceof CancellationException ? new CompletionException(error) : error;
      answersOn.execute(() -> super.completeExceptionally(notACancel));
    }
  }

  /**
   * The callers of one name whose batch hasn't started, oldest first. They share one place in the
   * lock's queue. A line ends when it is empty. So a caller that comes while a batch works starts a
   * new one, and queues at once.
   */
  private final class Line {
    final Set<Caller> callers = new LinkedHashSet<>();
    private final String name;
    private CompletableFuture<Lease> place;

    /** Completes with true when the oldest wait is over. Null during the line's first wait. */
    private CompletableFuture<Boolean> alarm;

    Line(String name) {
      this.name = name;
    }

    /** Each batch takes a new place at the end of the queue, so other processes get their turns. */
    void queue() {
      long waitsUntil = Clock.now() + wait;
      place = new Acquisition(context, name, options, wait).start();
      place.whenCompleteAsync(
          (lease, error) -> {
            if (error != null) {
              turnFailed(error, waitsUntil);
              return;
            }
            List<Caller> batch = nextBatch();
            if (batch.isEmpty()) {
              lease.abandon();
            } else {
              serve(batch, lease);
            }
          },
          Threads.BATCHES);
    }

    /** Returns whether the caller was still in the line. */
    boolean remove(Caller caller) {
      synchronized (lines) {
        boolean wasIn = callers.remove(caller);
        if (wasIn && callers.isEmpty()) {
          lines.remove(name);
          place.cancel(false);
          clearAlarm();
        }
        return wasIn;
      }
    }

    private List<Caller> nextBatch() {
      synchronized (lines) {
        // After a pause of this process, the grant may be read before the alarm rings.
        if (alarm != null) {
          endWaits();
        }
        List<Caller> batch = callers.stream().limit(maxItems).toList();
        batch.forEach(this::remove);
        queueAgain();
        return batch;
      }
    }

    private void turnFailed(Throwable error, long waitedUntil) {
      boolean isBusy = error instanceof FencelineException failure && failure.code() == Code.BUSY;
      synchronized (lines) {
        // A caller that came after the Acquire was sent has some of its wait left.
        refuseUpTo(isBusy ? waitedUntil : Clock.NEVER, error);
        queueAgain();
      }
    }

    private void queueAgain() {
      endWaits();
      if (!callers.isEmpty()) {
        queue();
      }
    }

    /** Ends the waits that are over, and sets the alarm for the next. */
    private void endWaits() {
      synchronized (lines) {
        clearAlarm();
        long now = Clock.now();
        if (!callers.isEmpty() && oldest().waitsUntil <= now) {
          String why = Text.quoted(name) + " was still taken after " + Clock.millis(wait) + " ms";
          refuseUpTo(now, new FencelineException(Code.BUSY, why));
        }
        if (!callers.isEmpty()) {
          alarm = new CompletableFuture<>();
          alarm.thenAccept(
              rings -> {
                if (rings) {
                  endWaits();
                }
              });
          alarm.completeOnTimeout(true, oldest().waitsUntil - now, TimeUnit.NANOSECONDS);
        }
      }
    }

    private void refuseUpTo(long waitsUntil, Throwable error) {
      while (!callers.isEmpty() && oldest().waitsUntil <= waitsUntil) {
        Caller caller = oldest();
        remove(caller);
        caller.fail(error);
      }
    }

    private void clearAlarm() {
      if (alarm != null) {
        alarm.complete(false);
      }
    }

    private Caller oldest() {
      return callers.iterator().next();
    }
  }
}
