package dev.fenceline.testbed;

import com.google.gson.Gson;
import com.google.gson.JsonElement;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * An object or a value of the repository's test framework, lent by test/framework/bridge.ts. All
 * that the bridge started ends with this JVM. Any thread may ask.
 */
record Borrowed(int tag, int id, JsonElement value, String error) {
  private record Question(int tag, int id, String member, Object[] args) {}

  static final Borrowed ROOT = new Borrowed(0, 0, null, null);

  private static final Gson JSON = new Gson();
  private static final AtomicInteger TAGS = new AtomicInteger();
  private static final Map<Integer, CompletableFuture<Borrowed>> WAITING =
      new ConcurrentHashMap<>();
  private static final CompletableFuture<Borrowed> STOPPED = new CompletableFuture<>();
  private static final PrintWriter BRIDGE = startBridge();

  Borrowed call(String method, Object... arguments) {
    return ask(method, arguments);
  }

  Borrowed get(String property) {
    return ask(property, null);
  }

  String text() {
    return value.getAsString();
  }

  private Borrowed ask(String member, Object[] arguments) {
    Question question = new Question(TAGS.incrementAndGet(), id, member, arguments);
    CompletableFuture<Borrowed> answered = new CompletableFuture<>();
    WAITING.put(question.tag, answered);
    BRIDGE.println(JSON.toJson(question));
    Borrowed answer = answered.applyToEither(STOPPED, either -> either).join();
    if (answer.error != null) {
      throw new IllegalStateException(answer.error);
    }
    return answer;
  }

  private static PrintWriter startBridge() {
    try {
      // Installs the npm packages and redis-server where they are missing, and builds the gateway.
      Process setup = node("scripts/setup.mjs").redirectErrorStream(true).start();
      String output = new String(setup.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
      if (setup.onExit().join().exitValue() != 0) {
        throw new IllegalStateException("scripts/setup.mjs failed:\n" + output);
      }
      Process bridge =
          node("dist/test/framework/bridge.js")
              .redirectError(ProcessBuilder.Redirect.INHERIT)
              .start();
      Thread reader = new Thread(() -> deliver(bridge.inputReader(StandardCharsets.UTF_8)));
      reader.setDaemon(true);
      reader.start();
      return new PrintWriter(bridge.outputWriter(StandardCharsets.UTF_8), true);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static ProcessBuilder node(String script) {
    return new ProcessBuilder("node", script).directory(Path.of("../../..").toFile());
  }

  private static void deliver(BufferedReader answers) {
    try {
      answers
          .lines()
          .map(line -> JSON.fromJson(line, Borrowed.class))
          .forEach(answer -> WAITING.remove(answer.tag).complete(answer));
    } finally {
      STOPPED.completeExceptionally(new IllegalStateException("the test bed has stopped"));
    }
  }
}
