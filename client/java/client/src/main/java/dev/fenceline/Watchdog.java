package dev.fenceline;

import io.netty.channel.EventLoop;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;

/** Wakes each lease's renewer when it is due, with one timer for all of them. */
final class Watchdog {
  /** More would only queue at the gateway, where they hold up other calls and time out. */
  static final int MAX_RENEWALS_IN_FLIGHT = 512;

  /** Timers stop while the machine is suspended, so it looks for that this often. */
  private static final long MAX_SLEEP = 100 * Clock.MILLISECOND;

  private static final Comparator<LeaseRenewer> SOONEST =
      Comparator.<LeaseRenewer>comparingLong(renewer -> renewer.wakeAt)
          .thenComparingLong(renewer -> renewer.turn);

  private final EventLoop loop;
  private final TreeSet<LeaseRenewer> renewers = new TreeSet<>(SOONEST);

  /** Those of the renewers that wait for room to renew. */
  private final TreeSet<LeaseRenewer> overdue = new TreeSet<>(SOONEST);

  private final Set<LeaseRenewer> renewing = new HashSet<>();
  private long suspended = Suspension.total();
  private long turns;
  private Future<?> timer;
  private long timerAt = Clock.NEVER;

  Watchdog(EventLoop loop) {
    this.loop = loop;
  }

  void wake(LeaseRenewer renewer, long at) {
    forget(renewer);
    renewer.wakeAt = at;
    renewer.turn = ++turns;
    renewers.add(renewer);
    ringBy(at);
  }

  boolean hasRoom() {
    return renewing.size() < MAX_RENEWALS_IN_FLIGHT;
  }

  /** The lease that would be lost first is renewed first. */
  void wakeWhenThereIsRoom(LeaseRenewer renewer, long safeUntil) {
    wake(renewer, safeUntil);
    overdue.add(renewer);
  }

  void renewalBegan(LeaseRenewer renewer) {
    renewing.add(renewer);
  }

  void renewalEnded(LeaseRenewer renewer) {
    renewing.remove(renewer);
    while (hasRoom() && !overdue.isEmpty()) {
      act(overdue.pollFirst());
    }
  }

  void forget(LeaseRenewer renewer) {
    if (renewer.turn != 0) {
      renewers.remove(renewer);
      overdue.remove(renewer);
      renewer.turn = 0;
    }
  }

  int size() {
    return renewers.size();
  }

  List<LeaseRenewer> renewers() {
    return List.copyOf(renewers);
  }

  void close() {
    overdue.clear();
    renewers().forEach(LeaseRenewer::clientClosed);
  }

  private void ringBy(long dueAt) {
    long at = Math.min(dueAt, Clock.now() + MAX_SLEEP);
    if (at < timerAt) {
      if (timer != null) {
        timer.cancel(false);
      }
      timerAt = at;
      timer = loop.schedule(this::ring, at - Clock.now(), TimeUnit.NANOSECONDS);
    }
  }

  private void ring() {
    long now = Clock.now();
    try {
      long total = Suspension.total();
      if (total > suspended) {
        suspended = total;
        renewers().forEach(this::act);
      }
      while (!renewers.isEmpty() && renewers.first().wakeAt <= now) {
        LeaseRenewer renewer = renewers.first();
        forget(renewer);
        act(renewer);
      }
    } finally {
      timer = null;
      timerAt = Clock.NEVER;
      if (!renewers.isEmpty()) {
        ringBy(renewers.first().wakeAt);
      }
    }
  }

  /** If one renewer throws, its holder is told, and the other renewers still run. */
  private void act(LeaseRenewer renewer) {
    try {
      renewer.act();
    } catch (Throwable e) {
      renewer.stop("the client failed to renew it", FencelineException.internal(e));
    }
  }
}
