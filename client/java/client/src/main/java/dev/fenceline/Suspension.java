package dev.fenceline;

import static dev.fenceline.Clock.MILLISECOND;

import java.util.function.LongSupplier;

/**
 * {@link Clock} stops while the machine is suspended, and the wall clock doesn't. But the wall
 * clock also jumps when it is set, so a jump is only a reason to doubt a lease: see {@link
 * LeaseTime}.
 */
final class Suspension {
  /** Less is the two clocks' noise. */
  private static final long MIN_JUMP = 50 * MILLISECOND;

  /** Tests replace it. */
  static volatile LongSupplier wallMillis = System::currentTimeMillis;

  /** How far the wall clock was ahead after its last jump. */
  private static volatile long knownLead = exactLead();

  private static volatile long total;

  private Suspension() {}

  /** For how long the machine may have been suspended so far. It never falls. */
  static long total() {
    if (Math.abs(lead() - knownLead) > MIN_JUMP) {
      countJump();
    }
    return total;
  }

  private static synchronized void countJump() {
    long lead = exactLead();
    if (lead - knownLead > MIN_JUMP / 2) {
      total += lead - knownLead;
    }
    knownLead = lead;
  }

  /** A pause between the readings of the two clocks would look like a jump. */
  private static long exactLead() {
    while (true) {
      long before = Clock.now();
      long lead = lead();
      if (Clock.now() - before < MIN_JUMP / 10) {
        return lead;
      }
    }
  }

  private static long lead() {
    return wallMillis.getAsLong() * MILLISECOND - Clock.now();
  }
}
