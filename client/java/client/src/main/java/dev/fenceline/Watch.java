package dev.fenceline;

import dev.fenceline.FencelineException.Code;
import dev.fenceline.v1.LockInfo;
import dev.fenceline.v1.Operation;
import dev.fenceline.v1.WatchRequest;
import dev.fenceline.v1.WatchResponse;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;

/**
 * Tells a listener of a lock's holders, through any outage, until it or its client is closed. It
 * asks for the next state only when the listener has returned, so no states pile up. If the
 * listener throws, that is logged and the watch goes on.
 */
public final class Watch implements AutoCloseable {
  private final ClientContext context;
  private final String name;
  private final Consumer<? super LockInfo> listener;
  private final Setbacks setbacks;
  private final CompletableFuture<Void> done = new CompletableFuture<>();

  /** The latest request. It is touched only on the loop. */
  private Query waiting;

  private Watch(ClientContext context, String name, Consumer<? super LockInfo> listener) {
    this.context = context;
    this.name = name;
    this.listener = listener;
    setbacks = new Setbacks("the watch of " + Text.quoted(name));
  }

  /** Waits for the first state, which can fail as any call can. */
  static Watch start(ClientContext context, String name, Consumer<? super LockInfo> listener) {
    Watch watch = new Watch(context, name, listener);
    WatchResponse first = Futures.join(context.ask(watch.request("", 0))).getWatch();
    Threads.CALLBACKS.execute(() -> watch.tell(first));
    return watch;
  }

  /** Completes when the watch has ended. It fails if a gateway refused to go on with it. */
  public CompletableFuture<Void> done() {
    return Futures.forUser(done);
  }

  /** Ends the watch. It doesn't wait for a call of the listener that is under way. */
  @Override
  public void close() {
    done.complete(null);
    context.transport.taskQueue.offer(
        () -> {
          if (waiting != null) {
            context.transport.fail(waiting, FencelineException.cancelled());
          }
        });
  }

  private void tell(WatchResponse state) {
    try {
      if (!done.isDone() && !context.isClosed()) {
        listener.accept(state.getLock());
      }
    } catch (Throwable e) {
      Log.warn("a listener to " + Text.quoted(name) + " failed", e);
    }
    awaitChange(state.getVersion());
  }

  private void awaitChange(String version) {
    Query query =
        new Query(request(version, Limits.MAX_WAIT_MS), Clock.NEVER) {
          @Override
          boolean retriesAfter(FencelineException error, long elapsed) {
            boolean retries = super.retriesAfter(error, elapsed);
            if (retries) {
              setbacks.attemptFailed(error);
            }
            return retries;
          }
        };
    Runnable send =
        () -> {
          if (!done.isDone()) {
            waiting = query;
            context.transport.send(query);
          }
        };
    context
        .submit(query.result, send)
        .whenComplete(
            (answer, error) -> {
              if (error instanceof FencelineException failure) {
                retryOrEnd(version, failure);
              } else if (answer.getWatch().getVersion().equals(version)) {
                awaitChange(version);
              } else {
                Threads.CALLBACKS.execute(() -> tell(answer.getWatch()));
              }
            });
  }

  private void retryOrEnd(String version, FencelineException error) {
    switch (error.code()) {
      case UNAVAILABLE, RESOURCE_EXHAUSTED -> {
        setbacks.callFailed(error);
        long pause = error.code() == Code.UNAVAILABLE ? 0 : Call.REFUSED_PAUSE;
        CompletableFuture.delayedExecutor(pause, TimeUnit.NANOSECONDS, Threads.CALLBACKS)
            .execute(() -> awaitChange(version));
      }
      case CLOSED -> done.complete(null);
      default -> {
        if (done.completeExceptionally(error)) {
          Log.warn("the watch of " + Text.quoted(name) + " has ended", error);
        }
      }
    }
  }

  private Operation.Builder request(String version, int waitMs) {
    return Operation.newBuilder()
        .setWatch(WatchRequest.newBuilder().setName(name).setVersion(version).setWaitMs(waitMs));
  }
}
