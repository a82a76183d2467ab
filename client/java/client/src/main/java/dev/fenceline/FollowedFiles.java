package dev.fenceline;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.function.Supplier;

/** A value made from files that may be replaced. While they are unusable, it keeps the last one. */
final class FollowedFiles<T> implements Supplier<T> {
  private final List<CredentialFile> files;
  private final Function<Map<CredentialFile, String>, T> parse;
  private Map<CredentialFile, String> contents;
  private T value;
  private boolean warned;

  /** Both it and {@code parse} throw IllegalArgumentException if the files are unusable. */
  FollowedFiles(List<CredentialFile> files, Function<Map<CredentialFile, String>, T> parse) {
    this.files = files;
    this.parse = parse;
    load(CredentialFile::read);
  }

  /** Reads the files, so it must not run on the loop. */
  @Override
  public synchronized T get() {
    try {
      load(CredentialFile::readAgain);
      warned = false;
    } catch (IllegalArgumentException e) {
      if (!warned) {
        Log.warn("the client keeps its earlier credentials: " + e.getMessage(), null);
      }
      warned = true;
    }
    return value;
  }

  private synchronized void load(Function<CredentialFile, String> read) {
    Map<CredentialFile, String> latest = new HashMap<>();
    files.forEach(file -> latest.put(file, read.apply(file)));
    if (!latest.equals(contents)) {
      value = parse.apply(latest);
      contents = latest;
    }
  }
}
