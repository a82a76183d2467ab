package dev.fenceline.testbed;

import java.nio.file.Path;
import java.util.List;
import java.util.Map;

/** A process, started in the repository's root. */
public final class Child implements AutoCloseable {
  private final Borrowed process;

  public Child(List<String> command, Map<String, String> environment) {
    process = Borrowed.ROOT.call("process", command, environment);
  }

  public static Path scratchFolder() {
    return Path.of(Borrowed.ROOT.call("scratchFolder").text());
  }

  public String output() {
    return process.get("output").text();
  }

  /** Waits until it has printed a match, and returns that. */
  public String printed(String regex) {
    Borrowed match = process.call("printed", Map.of("regExp", regex), 60_000);
    return match.value().getAsJsonArray().get(0).getAsString();
  }

  public int exitCode() {
    return process.get("exited").value().getAsInt();
  }

  @Override
  public void close() {
    process.call("kill");
  }
}
