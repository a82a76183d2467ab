package dev.fenceline;

import java.util.Locale;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Variables, read as the {@code fenceline} command reads them. */
record Environment(Map<String, String> variables) {
  private static final Pattern QUOTED = Pattern.compile("([\"'])(.*?)\\1\\s*(#.*)?");

  /** Docker's --env-file and Kubernetes keep the quotes and the comment that a shell removes. */
  static String bare(String value) {
    Matcher quoted = QUOTED.matcher(trimmed(value));
    return trimmed(quoted.matches() ? quoted.group(2) : value.replaceFirst("(^|\\s)#.*", ""));
  }

  /** A value read from a file often comes with a byte order mark or a line end. */
  static String trimmed(String value) {
    return value.replace("\uFEFF", "").strip();
  }

  String get(String name) {
    return variables.getOrDefault(name, "");
  }

  boolean isSet(String name) {
    return !bare(get(name)).isEmpty();
  }

  boolean isOn(String name) {
    return switch (bare(get(name)).toLowerCase(Locale.ROOT)) {
      case "true", "1", "yes", "on" -> true;
      case "false", "0", "no", "off", "" -> false;
      default -> throw new IllegalArgumentException(name + " must be true or false");
    };
  }

  /** Null if the variable is not set. */
  CredentialFile file(String name) {
    return isSet(name) ? new CredentialFile(name, get(name)) : null;
  }

  /** Leaves the token out. */
  @Override
  public String toString() {
    return "Environment";
  }
}
