package dev.fenceline;

import java.util.List;
import java.util.function.Supplier;

/**
 * Chooses the token for each new connection. Only a gateway can tell that a file's token is half
 * written or not valid yet, so after a refusal the last token that worked gets a turn.
 */
final class BearerToken {
  private final Supplier<String> latest;
  private final boolean followsFile;
  private String lastAccepted;
  private String lastRefused;

  private BearerToken(Supplier<String> latest, boolean followsFile) {
    this.latest = latest;
    this.followsFile = followsFile;
  }

  /** An empty one is not sent. */
  static BearerToken of(String text) {
    String token = checked("the token", Environment.trimmed(text));
    return new BearerToken(() -> token, false);
  }

  static BearerToken in(CredentialFile file) {
    return new BearerToken(
        new FollowedFiles<>(List.of(file), read -> checked("the token in " + file, read.get(file))),
        true);
  }

  /** It may read a file, so it must not run on the loop. */
  Offer offer() {
    String token = latest.get();
    synchronized (this) {
      boolean hasFallback = lastAccepted != null;
      return new Offer(
          hasFallback && token.equals(lastRefused) ? lastAccepted : token, hasFallback);
    }
  }

  private static String checked(String what, String token) {
    if (!token.matches("\\p{Graph}*")) {
      throw new IllegalArgumentException(what + " must be printable ASCII without spaces");
    }
    return token;
  }

  /** The token of one connection. */
  final class Offer {
    final String token;
    private boolean anotherMayWork;

    private Offer(String token, boolean anotherMayWork) {
      this.token = token;
      this.anotherMayWork = anotherMayWork;
    }

    void accepted() {
      synchronized (BearerToken.this) {
        if (followsFile) {
          anotherMayWork = true;
          lastAccepted = token;
          lastRefused = null;
        }
      }
    }

    /** Returns whether a new connection may have a better token. */
    boolean refused() {
      synchronized (BearerToken.this) {
        lastRefused = token;
        if (token.equals(lastAccepted)) {
          lastAccepted = null;
        }
        return anotherMayWork;
      }
    }
  }
}
