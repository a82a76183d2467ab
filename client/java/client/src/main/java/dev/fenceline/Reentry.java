package dev.fenceline;

import dev.fenceline.Acquirer.Request;
import dev.fenceline.Hold.Kind;
import java.util.Comparator;
import java.util.List;

/**
 * What a thread gets when it asks for a name that it holds. Each entry has a {@link Lease} of its
 * own on one {@link Grant}, so the lock lasts for as long, and is as strict, as any entry needs.
 */
final class Reentry {
  private final Holds holds = Holds.ofThread();
  private final ClientContext client;
  private final String name;
  private final Request request;
  private final LockOptions options;
  private final List<Hold> entries;

  Reentry(ClientContext client, String name, Request request) {
    this.client = client;
    this.name = name;
    this.request = request;
    options = request.options();
    entries = holds.find(client, name, hold -> hold.isEntered() && !hold.lease.hasEnded());
  }

  /** Returns null if the name needs a lease of its own. */
  Lease share() {
    Leadership term = Leadership.ofCallback();
    if (term != null && request.waitNanos() > 0 && term.keeps(client, name)) {
      throw new IllegalStateException(
          "this callback would wait for its own term's " + term.lease + ": use that lease");
    }
    if (entries.isEmpty()) {
      return null;
    }
    Lease outer =
        entries.stream().map(hold -> hold.lease).min(Comparator.comparing(Lease::limit)).get();
    if (request.kind() == Kind.LEASE || outer.isValid() && !options.has(Safeguard.REENTRY)) {
      refuseWait();
      return null;
    }
    if (outer.isValid()) {
      checkCanShare(outer);
      Lease inner = outer.share(options);
      if (inner != null) {
        return inner;
      }
    }
    // After a close the lock is still held, and no new lease can follow. Only its holder frees it.
    if (client.isClosed() && outer.renewer().time.isHeld()) {
      throw FencelineException.closed();
    }
    if (entries.stream().anyMatch(hold -> hold.kind == Kind.CALL)) {
      throw outer.renewer().whyLost();
    }
    // The outer entries now fail to unlock, and a pooled thread that never unlocked starts afresh.
    for (Hold hold : entries) {
      holds.remove(hold);
      Futures.join(hold.lease.abandon());
    }
    if (request.strict()) {
      throw outer.renewer().whyLost();
    }
    return null;
  }

  /** For a caller that shares no lease, and so would queue behind this thread's own. */
  void refuseWait() {
    for (Hold hold : entries) {
      if (request.waitNanos() > 0
          && hold.isValid()
          && !hold.mayBeThrottle()
          && hold.lease.excludes(options)) {
        throw new IllegalStateException(
            "this thread would wait for its own "
                + hold.lease
                + ": use that lease, or share it with withLock or getLock");
      }
    }
  }

  private void checkCanShare(Lease outer) {
    if (outer.limit() > options.limit()) {
      throw new IllegalStateException(
          "this thread would wait for its own "
              + outer
              + ", which admits more holders: take the stricter lock first");
    }
    if (!outer.isShared() && outer.grant.openLeases() > entries.size()) {
      throw new IllegalStateException(
          "an earlier call's future still runs under this thread's lease on "
              + Text.quoted(name)
              + ": wait for it first");
    }
  }
}
