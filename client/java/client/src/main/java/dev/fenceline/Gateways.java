package dev.fenceline;

import static dev.fenceline.Clock.MILLISECOND;
import static dev.fenceline.Clock.SECOND;

import dev.fenceline.FencelineException.Code;
import io.netty.channel.EventLoop;
import java.util.ArrayList;
import java.util.List;

/**
 * Chooses the session that new attempts go to. Even a slow or silent session stays in use until a
 * gateway has accepted its replacement.
 */
final class Gateways {
  /** If a dial has no answer after this time, another starts beside it. */
  static final long STAGGER = 250 * MILLISECOND;

  /** With this many dials open, further ones start more slowly, to avoid a flood of connections. */
  private static final int QUICK_DIALS = 8;

  private static final long SLOW_STAGGER = SECOND;
  private static final long DIAL_TIMEOUT = 10 * SECOND;

  private final Dial dial;
  private final EventLoop loop;
  private final RunningTime time;
  private final Session.Owner owner;
  private final List<Session> dialling = new ArrayList<>();

  /** The current session, and former ones that still owe answers. */
  private final List<Session> sessions = new ArrayList<>();

  private Session current;
  private Session outgrown;
  private boolean wantsAnother;
  private long dialAt;
  private int failedDials;
  private long reachedAt;
  private FencelineException lastFailure = FencelineException.unavailable("no gateway answered");

  Gateways(Dial dial, EventLoop loop, RunningTime time, Session.Owner owner) {
    this.dial = dial;
    this.loop = loop;
    this.time = time;
    this.owner = owner;
  }

  /** Null while there is none. */
  Session current() {
    return current;
  }

  /** When a gateway was last known to be running. */
  long reachedAt() {
    return reachedAt;
  }

  FencelineException lastFailure() {
    return lastFailure;
  }

  /** Whether a session is being opened or wound down. */
  boolean isChanging() {
    return !dialling.isEmpty() || sessions.size() > (current == null ? 0 : 1);
  }

  /** A session did badly. If it is the current one, the next {@link #dialIfDue} seeks another. */
  void doubt(Session session, String problem) {
    lastFailure = FencelineException.unavailable(session.link.describe() + ": " + problem);
    wantsAnother |= session == current;
  }

  void dialIfDue(long now) {
    boolean full = current != null && current.isNearlyFull();
    if (full && current != outgrown) {
      outgrown = current;
      dial(current.link, now);
    } else if ((current == null || wantsAnother || full) && now >= dialAt) {
      wantsAnother = false;
      if (dialling.isEmpty() && failedDials == 0 && current == null) {
        lastFailure = FencelineException.unavailable("no gateway answered " + dial.addresses());
      }
      dialNext(now);
    }
  }

  void dialNext(long now) {
    dial(dial.connectToNext(loop), now);
  }

  boolean isDialling(Session session) {
    return dialling.contains(session);
  }

  /** Gives up the current session without a replacement. It closes once it owes no answer. */
  void retire() {
    dropDials();
    current = null;
  }

  void forget(Session session) {
    sessions.remove(session);
    current = session == current ? null : current;
  }

  void accepted(Session session) {
    if (dialling.remove(session)) {
      dropDials();
      sessions.add(session);
      current = session;
      wantsAnother = false;
      failedDials = 0;
      reachedAt = time.now();
      dialAt = session.dialledAt + STAGGER;
    }
  }

  /** Returns true if it was a dial that failed while no session is open. */
  boolean ended(Session session, FencelineException why) {
    session.close();
    if (!dialling.remove(session)) {
      forget(session);
      return false;
    }
    lastFailure = why;
    int addresses = dial.addresses().size();
    // Each address gets one try without a pause.
    dialAt =
        time.now() + (++failedDials < addresses ? 0 : Transport.backoff(failedDials / addresses));
    if (failedDials == 3 * addresses && current == null && why.code() == Code.UNAVAILABLE) {
      Log.warn("no gateway can be reached: " + why.getMessage(), null);
    }
    return current == null;
  }

  void flush() {
    sessions.forEach(Session::flush);
  }

  void watch(long now, boolean isNeeded) {
    while (!dialling.isEmpty() && now - dialling.get(0).dialledAt > DIAL_TIMEOUT) {
      Session slowest = dialling.remove(0);
      slowest.close();
      doubt(slowest, "no answer to connecting");
    }
    for (Session session : List.copyOf(sessions)) {
      if (!session.watch(now, session == current, isNeeded)) {
        session.close();
        sessions.remove(session);
      } else if (session.isSilent(now)) {
        doubt(session, "the gateway is silent");
      } else if (session == current || session.isAwaited()) {
        reachedAt = now;
      }
    }
  }

  void close() {
    retire();
    sessions.forEach(Session::close);
    sessions.clear();
  }

  private void dropDials() {
    dialling.forEach(Session::close);
    dialling.clear();
  }

  private void dial(Dial.Link link, long now) {
    dialAt = now + (dialling.size() < QUICK_DIALS ? STAGGER : SLOW_STAGGER);
    Session session = new Session(owner, link, time);
    dialling.add(session);
    session.open();
  }
}
