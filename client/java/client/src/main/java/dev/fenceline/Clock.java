package dev.fenceline;

/** Monotonic time in nanoseconds, from an origin that lets instants be compared directly. */
final class Clock {
  static final long NEVER = Long.MAX_VALUE;
  static final long MILLISECOND = 1_000_000;
  static final long SECOND = 1_000 * MILLISECOND;

  private static final long ORIGIN = System.nanoTime();

  private Clock() {}

  static long now() {
    return System.nanoTime() - ORIGIN;
  }

  /** Saturates at {@link #NEVER}. */
  static long after(long instant, long nanos) {
    return nanos > NEVER - instant ? NEVER : instant + nanos;
  }

  /** The time left: zero if it has passed, and {@link #NEVER} for never. */
  static long until(long instant) {
    return instant == NEVER ? NEVER : Math.max(0, instant - now());
  }

  /** Rounded up, and zero for a span that has passed. */
  static long millis(long nanos) {
    return nanos <= 0 ? 0 : (nanos - 1) / MILLISECOND + 1;
  }
}
