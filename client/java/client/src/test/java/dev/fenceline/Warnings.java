package dev.fenceline;

import java.time.Duration;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.logging.Handler;
import java.util.logging.LogRecord;
import java.util.logging.Logger;
import org.awaitility.Awaitility;

/** What the client logs about one lock, until this is closed. */
final class Warnings extends Handler implements AutoCloseable {
  private final Logger logger = Logger.getLogger("dev.fenceline");
  private final List<String> lines = new CopyOnWriteArrayList<>();
  private final String name;

  Warnings(String name) {
    this.name = name;
    logger.addHandler(this);
  }

  List<String> with(String text) {
    return lines.stream().filter(line -> line.contains(text)).toList();
  }

  void await(String text) {
    Awaitility.await().atMost(Duration.ofSeconds(40)).until(() -> !with(text).isEmpty());
  }

  @Override
  public void publish(LogRecord record) {
    if (record.getMessage().contains(name)) {
      lines.add(record.getMessage());
    }
  }

  @Override
  public void flush() {}

  @Override
  public void close() {
    logger.removeHandler(this);
  }
}
