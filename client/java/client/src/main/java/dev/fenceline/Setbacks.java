package dev.fenceline;

import static dev.fenceline.Clock.SECOND;

/** Logs why a candidate or a watch, which never gives up and has no caller to tell, is stuck. */
final class Setbacks {
  private static final long WARNING_PERIOD = 60 * SECOND;

  /** One or two attempts fail whenever a gateway stops, or renews its connection. */
  private static final int ROUTINE_FAILURES = 2;

  /** Longer than an attempt takes to fail while Redis is down. */
  private static final long CALM = 15 * SECOND;

  private final String subject;
  private int failures;
  private long failedAt;
  private long quietUntil;

  Setbacks(String subject) {
    this.subject = subject;
  }

  synchronized void attemptFailed(FencelineException error) {
    long now = Clock.now();
    failures = now - failedAt > CALM ? 1 : Math.min(failures, ROUTINE_FAILURES) + 1;
    failedAt = now;
    if (failures > ROUTINE_FAILURES) {
      callFailed(error);
    }
  }

  synchronized void callFailed(FencelineException error) {
    long now = Clock.now();
    if (now >= quietUntil) {
      quietUntil = now + WARNING_PERIOD;
      Log.warn(subject + " is not being served, and keeps trying: " + error.getMessage(), null);
    }
  }
}
