package dev.fenceline;

import dev.fenceline.v1.Answer;
import dev.fenceline.v1.InspectRequest;
import dev.fenceline.v1.LockInfo;
import dev.fenceline.v1.Operation;
import java.util.HashSet;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.function.Supplier;

/** What the parts of one client share, and the way from a user's thread to the transport's loop. */
final class ClientContext {
  /** How long closing waits for releases that are on their way. */
  private static final long CLOSE_GRACE_SECONDS = 3;

  final Supplier<String> owner;
  final NamePrefix prefix;
  final int ttlMs;
  final long retryNanos;
  final Transport transport;
  final Watchdog watchdog;
  final Listeners listeners;
  final UnsentReleases unsentReleases = new UnsentReleases(this);
  final LeaseTokens leaseTokens = new LeaseTokens();

  private final Dial dial;
  private volatile boolean closed;

  /** The client's own transport, or one that was opened for releases after the close. */
  private volatile Transport forReleases;

  ClientContext(
      Dial dial,
      NamePrefix prefix,
      Supplier<String> owner,
      int ttlMs,
      long retryNanos,
      Listeners listeners) {
    this.dial = dial;
    this.prefix = prefix;
    this.owner = owner;
    this.ttlMs = ttlMs;
    this.retryNanos = retryNanos;
    this.listeners = listeners;
    transport = new Transport(dial, prefix, retryNanos, this::holdsLeases);
    watchdog = new Watchdog(transport.loop);
    forReleases = transport;
  }

  /** Runs a task that completes {@code result} on the loop. If it can't run, the result fails. */
  <T> CompletableFuture<T> submit(CompletableFuture<T> result, Runnable task) {
    if (!transport.taskQueue.offer(() -> runFor(result, task))) {
      result.completeExceptionally(FencelineException.closed());
    }
    return result;
  }

  /** Like {@link #submit}, but the task runs before the calls that wait to be started. */
  CompletableFuture<Void> submitRenewal(Consumer<CompletableFuture<Void>> task) {
    CompletableFuture<Void> result = new CompletableFuture<>();
    try {
      transport.loop.execute(() -> runFor(result, () -> task.accept(result)));
    } catch (RejectedExecutionException e) {
      result.completeExceptionally(FencelineException.closed());
    }
    return result;
  }

  /** Sends a request that is the same on every attempt. */
  CompletableFuture<Answer> ask(Operation.Builder request) {
    prefix.addTo(request); // Refuses a name that is too long, on the caller's thread.
    Query query = new Query(request, retryNanos);
    return submit(query.result, () -> transport.send(query));
  }

  CompletableFuture<LockInfo> inspect(String name) {
    return ask(Operation.newBuilder().setInspect(InspectRequest.newBuilder().setName(name)))
        .thenApply(answer -> answer.getInspect().getLock());
  }

  /** Sends a Release, also after the close. {@code first} runs just before, on a loop. */
  void release(Release release, Runnable first) {
    Transport chosen = forReleases;
    Runnable send =
        () -> {
          if (chosen.stopped.isDone()) {
            reopen(chosen, release, first);
          } else {
            first.run();
            chosen.send(release);
          }
        };
    if (!chosen.taskQueue.offer(() -> runFor(release.result, send))) {
      reopen(chosen, release, first);
    }
  }

  /** Tells this client's holders of these leases that they are lost. Returns those that it told. */
  Set<Long> tellOfRevocation(String name, Set<Long> fencingTokens) {
    CompletableFuture<Set<Long>> told = new CompletableFuture<>();
    Runnable tell =
        () -> {
          Set<Long> own = new HashSet<>();
          for (LeaseRenewer renewer : watchdog.renewers()) {
            if (renewer.request.getName().equals(name)
                && fencingTokens.contains(renewer.fencingToken)) {
              own.add(renewer.fencingToken);
              renewer.stop("it was revoked");
            }
          }
          told.complete(own);
        };
    return Futures.join(submit(told, tell));
  }

  boolean isClosed() {
    return closed;
  }

  void close() {
    closed = true;
    transport.taskQueue.offer(
        () -> {
          try {
            watchdog.close();
          } finally {
            transport.close();
          }
        });
    transport.stopped.copy().completeOnTimeout(null, CLOSE_GRACE_SECONDS, TimeUnit.SECONDS).join();
  }

  private synchronized void reopen(Transport stopped, Release release, Runnable first) {
    if (forReleases != stopped) {
      release(release, first);
      return;
    }
    Transport opened = new Transport(dial, prefix, retryNanos, () -> false);
    forReleases = opened;
    release(release, first);
    opened.taskQueue.offer(opened::close);
  }

  private boolean holdsLeases() {
    return watchdog.size() > 0;
  }

  private static void runFor(CompletableFuture<?> result, Runnable task) {
    try {
      task.run();
    } catch (Throwable e) {
      result.completeExceptionally(FencelineException.internal(e));
    }
  }
}
