package dev.fenceline.testing;

import dev.fenceline.v1.AcquireRequest;
import dev.fenceline.v1.AcquireResponse;
import dev.fenceline.v1.Answer;
import dev.fenceline.v1.Holder;

/** One hold on an {@link InMemoryLock}. Its times are milliseconds of that lock's clock. */
final class InMemoryLease {
  enum State {
    HELD,
    REVOKED,
    COOLDOWN
  }

  final AcquireRequest request;
  final long fencingToken;
  final long since;
  long deadline;
  State state = State.HELD;

  InMemoryLease(AcquireRequest request, long fencingToken, long since) {
    this.fencingToken = fencingToken;
    this.request = request;
    this.since = since;
  }

  /** The most holders that a request can be one of. */
  static int limitOf(AcquireRequest request) {
    return switch (request.getMode()) {
      case MODE_SHARED -> Integer.MAX_VALUE;
      case MODE_SEMAPHORE -> request.getMaxHolders();
      default -> 1;
    };
  }

  /** Returns how long it now lasts. */
  int extend(long now, int ttlMs) {
    if (state != State.HELD) {
      throw Refusal.lost();
    }
    // The clock is rounded down, and a lease must never be short.
    deadline = Math.max(deadline, now + ttlMs + 1);
    return remainingMs(now);
  }

  Answer grant(long now, long askedAt) {
    AcquireResponse.Builder response =
        AcquireResponse.newBuilder()
            .setFencingToken(fencingToken)
            .setWaitedMs((int) Math.max(0, now - askedAt - 1))
            .setTtlMs(extend(now, request.getTtlMs()));
    return Answer.newBuilder().setAcquire(response).build();
  }

  int remainingMs(long now) {
    return (int) (deadline - now - 1);
  }

  Holder describe(long now) {
    return Holder.newBuilder()
        .setOwner(request.getOwner())
        .setMode(request.getMode())
        .setMaxHolders(request.getMaxHolders())
        .setFencingToken(fencingToken)
        .setHeldMs(now - since)
        .setRemainingMs(remainingMs(now))
        .setLongRemainingMs(remainingMs(now))
        .setEnding(state != State.HELD)
        .build();
  }
}
