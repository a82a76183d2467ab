package dev.fenceline;

import java.io.File;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;

/** A file with a token, certificates or a key. */
final class CredentialFile {
  private final String setting;
  private final File file;

  /** {@code setting} names it in messages. */
  CredentialFile(String setting, String path) {
    this.setting = setting;
    file = new File(new File(path).exists() ? path : Environment.bare(path));
  }

  String read() {
    String text;
    try {
      text = new String(Files.readAllBytes(file.toPath()), StandardCharsets.UTF_8);
    } catch (IOException | InvalidPathException e) {
      // Not its message, which repeats the path.
      throw flaw("cannot be read: " + e.getClass().getSimpleName());
    }
    text = Environment.trimmed(text);
    if (text.isEmpty()) {
      throw flaw("is empty");
    }
    return text;
  }

  /** A second reading of a pipe could wait for ever. */
  String readAgain() {
    if (!file.isFile()) {
      throw flaw("is missing, or is not a regular file");
    }
    return read();
  }

  IllegalArgumentException flaw(String what) {
    return new IllegalArgumentException(this + " " + what);
  }

  /** People paste a key or a token in place of its path, so only a sure path is shown. */
  @Override
  public String toString() {
    File folder = file.getParentFile();
    boolean isPath =
        file.exists()
            || file.getPath().matches("[^\\n=]*\\.(pem|crt|cer|key|txt)")
            || folder != null && folder.getParent() != null && folder.exists();
    return setting + (isPath ? " " + file : " (it takes a file's path, not its contents)");
  }
}
