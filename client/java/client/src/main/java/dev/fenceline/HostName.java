package dev.fenceline;

import java.net.InetAddress;
import java.net.UnknownHostException;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/** One name's addresses. It has one look-up in flight at most, and keeps the last good answer. */
final class HostName {
  /** The kept answer is only a second choice, since its addresses may have changed hands. */
  private static final long WAIT_WITH_ANSWER_MS = 200;

  /** Then the dial fails and names the cause. The look-up goes on, for a later dial. */
  private static final long WAIT_WITHOUT_ANSWER_MS = 2_000;

  interface Dns {
    InetAddress[] lookUp(String name) throws UnknownHostException;
  }

  private final String name;
  private final Dns dns;
  private CompletableFuture<Void> lookUp = CompletableFuture.completedFuture(null);
  private volatile List<InetAddress> answer;

  HostName(String name, Dns dns) {
    this.name = name;
    this.dns = dns;
  }

  /** It blocks, so it must not run on the loop. */
  List<InetAddress> addresses() throws InterruptedException, UnknownHostException {
    try {
      long waitMs = answer == null ? WAIT_WITHOUT_ANSWER_MS : WAIT_WITH_ANSWER_MS;
      startOrJoinLookUp().get(waitMs, TimeUnit.MILLISECONDS);
    } catch (ExecutionException | TimeoutException e) {
      if (answer == null) {
        String why = e instanceof TimeoutException ? "no answer yet" : e.getCause().getMessage();
        throw new UnknownHostException("DNS gave no address for " + name + ": " + why);
      }
    }
    return answer;
  }

  /** Empty until DNS has answered. */
  List<InetAddress> lastAnswer() {
    return answer == null ? List.of() : answer;
  }

  synchronized CompletableFuture<Void> startOrJoinLookUp() {
    if (lookUp.isDone()) {
      CompletableFuture<Void> started = new CompletableFuture<>();
      lookUp = started;
      Threads.URGENT.execute(
          () -> {
            try {
              answer = List.of(dns.lookUp(name));
              started.complete(null);
            } catch (Throwable e) {
              started.completeExceptionally(e);
            }
          });
    }
    return lookUp;
  }
}
