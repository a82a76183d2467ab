package dev.fenceline;

import java.nio.charset.StandardCharsets;
import java.time.Duration;

/** The contract's ranges, checked before a request is built, where a uint32 would wrap silently. */
final class Limits {
  static final int MIN_TTL_MS = 100;
  static final int MAX_TTL_MS = 14 * 24 * 3_600_000;
  static final int MAX_WAIT_MS = 3_600_000;
  static final int MAX_HOLDERS = 1_000_000;
  static final int MAX_NAME_BYTES = 512;
  static final int MAX_OWNER_BYTES = 256;

  private Limits() {}

  static int ttlMs(Duration ttl) {
    return millis("the lease time", ttl, MIN_TTL_MS, MAX_TTL_MS, "100 ms to 14 days");
  }

  static int maxHoldMs(Duration maxHold) {
    return millis("maxHold", maxHold, MIN_TTL_MS, MAX_TTL_MS, "100 ms to 14 days");
  }

  static int waitMs(Duration wait) {
    return millis("the wait", wait, 0, MAX_WAIT_MS, "0 to 1 hour");
  }

  static int retryMs(Duration retryFor) {
    return millis("retryFor", retryFor, 1_000, MAX_WAIT_MS, "1 second to 1 hour");
  }

  static int cooldownMs(Duration cooldown) {
    return millis("the cooldown", cooldown, 0, MAX_TTL_MS, "0 to 14 days");
  }

  static int count(String what, int count, int max) {
    if (count < 1 || count > max) {
      throw new IllegalArgumentException(what + " must be 1 to " + max + ", not " + count);
    }
    return count;
  }

  static String name(String name) {
    return text("a lock's name", name, 1, MAX_NAME_BYTES);
  }

  static String prefix(String prefix) {
    return text("the prefix", prefix, 0, MAX_NAME_BYTES);
  }

  static String owner(String owner) {
    return text("the owner", owner, 0, MAX_OWNER_BYTES);
  }

  /** Refuses a lone surrogate too, which protobuf would send as '?', merging distinct names. */
  static String text(String what, String text, int minBytes, int maxBytes) {
    byte[] utf8 = text.getBytes(StandardCharsets.UTF_8);
    int bytes = utf8.length;
    if (!new String(utf8, StandardCharsets.UTF_8).equals(text)) {
      throw new IllegalArgumentException(what + " holds half of a surrogate pair");
    }
    if (bytes < minBytes || bytes > maxBytes) {
      throw new IllegalArgumentException(
          what + " must be " + minBytes + " to " + maxBytes + " bytes of UTF-8, not " + bytes);
    }
    return text;
  }

  private static int millis(String what, Duration duration, int min, int max, String range) {
    if (duration.compareTo(Duration.ofMillis(min)) < 0
        || duration.compareTo(Duration.ofMillis(max)) > 0) {
      throw new IllegalArgumentException(what + " must be " + range + ", not " + duration);
    }
    return (int) Clock.millis(duration.toNanos());
  }
}
