package dev.fenceline;

import static dev.fenceline.Clock.NEVER;
import static dev.fenceline.Clock.SECOND;

import dev.fenceline.FencelineException.Code;
import dev.fenceline.v1.Answer;
import dev.fenceline.v1.InspectRequest;
import dev.fenceline.v1.Operation;

/** One gateway, as the home of some names. It connects only when one of those is asked for. */
final class Home {
  /** The time that it has to connect and answer, and the pause before it is tried again. */
  private static final long TRIAL = SECOND;

  private enum State {
    /** It has no connection, and nothing is known against it. */
    CLOSED,
    OPENING,
    WORKING,
    FAILED,
    /** It has failed, and gets calls again once it has answered a question from Redis. */
    ON_TRIAL
  }

  final int seed;
  final Gateways route;

  private State state = State.CLOSED;
  private long dialledAt;
  private long giveUpAt = NEVER;
  private Probe probe;

  // These two are by Clock, since the running time stands still while the client is idle.
  private long hasLastedAt;
  private long nextTrialAt;

  Home(int seed, Gateways route) {
    this.seed = seed;
    this.route = route;
  }

  /** Null unless it works. If it isn't connected, it starts to connect. */
  Session sessionFor(String name, long now) {
    if (state == State.WORKING) {
      return route.current();
    }
    if (state == State.CLOSED) {
      connect(State.OPENING, now);
    } else if (state == State.FAILED && Clock.now() >= nextTrialAt) {
      probe = new Probe(name);
      connect(State.ON_TRIAL, now);
    }
    return null;
  }

  boolean beganOpeningAfter(long time) {
    return state == State.OPENING && dialledAt > time;
  }

  void accepted(Session session, long now) {
    route.accepted(session);
    if (session != route.current()) {
      return;
    }
    if (state == State.ON_TRIAL) {
      probe.startedAt = now;
      probe.attempt = session.send(probe, probe.request(), now);
    } else {
      works();
    }
  }

  void doubt(Session session) {
    if (session == route.current()) {
      leave(State.FAILED, hasLasted() ? 0 : TRIAL);
    }
  }

  void ended(Session session) {
    // A gateway ends every session after some minutes, so that alone is no bad sign.
    if (session == route.current() && hasLasted()) {
      leave(State.CLOSED, 0);
    } else if (session == route.current() || route.isDialling(session)) {
      leave();
    }
    route.forget(session);
  }

  void flush(long now) {
    route.flush();
    if (state == State.WORKING && route.current().isNearlyFull()) {
      giveUpAt = Math.min(giveUpAt, now + TRIAL);
      route.dialIfDue(now);
    }
  }

  void watch(long now, boolean isNeeded) {
    route.watch(now, isNeeded);
    if (now >= giveUpAt || state == State.WORKING && route.current().isSilent(now)) {
      leave();
    }
  }

  /** Attempts in flight stay, so that no waiter loses its place. */
  void leave() {
    leave(State.FAILED, TRIAL);
  }

  private void leave(State next, long pause) {
    state = next;
    giveUpAt = NEVER;
    nextTrialAt = Clock.now() + pause;
    if (probe != null) {
      probe.attempt = null;
      probe = null;
    }
    route.retire();
  }

  private void connect(State next, long now) {
    state = next;
    dialledAt = now;
    hasLastedAt = Clock.now() + TRIAL;
    giveUpAt = now + TRIAL;
    route.dialNext(now);
  }

  private void works() {
    state = State.WORKING;
    giveUpAt = NEVER;
  }

  private boolean hasLasted() {
    return state == State.WORKING && Clock.now() >= hasLastedAt;
  }

  /** A gateway that has lost Redis still accepts sessions and answers pings, but not this. */
  private final class Probe extends Call {
    private final String name;

    Probe(String name) {
      super(Priority.NEW_WORK, TRIAL);
      this.name = name;
    }

    @Override
    Operation.Builder request() {
      return Operation.newBuilder().setInspect(InspectRequest.newBuilder().setName(name));
    }

    @Override
    void answered(Answer answer, long sentAt) {
      if (probe == this) {
        works();
      }
    }

    /** A token that may not inspect still shows that the gateway serves. */
    @Override
    void failed(FencelineException error) {
      if (probe == this && error.code() == Code.PERMISSION_DENIED) {
        works();
      }
    }

    @Override
    boolean retriesAfter(FencelineException error, long elapsed) {
      return false;
    }
  }
}
