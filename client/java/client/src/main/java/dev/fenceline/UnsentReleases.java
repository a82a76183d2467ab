package dev.fenceline;

import java.util.ArrayDeque;
import java.util.Queue;

/**
 * Sends failed releases again, in turns, until each gets through or its lease has ended anyway.
 * Only a few are tried at a time, so a long outage costs the same however many there are.
 */
final class UnsentReleases {
  static final int MAX_IN_FLIGHT = 16;

  /** In an outage, any number of acquires can end in doubt. Leases that were held always fit. */
  private static final int MAX_WAITING = 10_000;

  private final ClientContext context;
  private final Queue<Release.Target> waiting = new ArrayDeque<>();
  private int inFlight;

  UnsentReleases(ClientContext context) {
    this.context = context;
  }

  synchronized void add(Release.Target target) {
    if (target.granted() || waiting.size() < MAX_WAITING) {
      waiting.add(target);
      sendNext();
    }
  }

  synchronized int size() {
    return waiting.size() + inFlight;
  }

  private void sendNext() {
    while (inFlight < MAX_IN_FLIGHT && !waiting.isEmpty()) {
      Release.Target target = waiting.remove();
      long leaseLeft = target.endsBy().getAsLong() - Clock.now();
      if (leaseLeft > 0) {
        inFlight++;
        Release release = new Release(this, target, Math.min(leaseLeft, context.retryNanos));
        release.result.whenComplete((answer, error) -> turnEnded());
        context.release(release, () -> {});
      }
    }
  }

  private synchronized void turnEnded() {
    inFlight--;
    sendNext();
  }
}
