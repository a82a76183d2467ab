package dev.fenceline;

import dev.fenceline.v1.Answer;
import dev.fenceline.v1.Operation;
import dev.fenceline.v1.SessionRequest;
import dev.fenceline.v1.SessionResponse;
import io.netty.channel.EventLoop;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;

/** Hands each operation to a test's stand-in for a gateway. */
record InProcessDial(Function<Operation, CompletableFuture<Answer>> gateway) implements Dial {
  private static final String ADDRESS = "in-process";

  @Override
  public List<String> addresses() {
    return List.of(ADDRESS);
  }

  @Override
  public Link connectToNext(EventLoop loop) {
    return new Link() {
      @Override
      public String describe() {
        return ADDRESS;
      }

      @Override
      public SessionStream newStream(SessionStream.Listener listener) {
        return new Stream(gateway, loop, listener);
      }
    };
  }

  private static final class Stream implements SessionStream {
    private final Function<Operation, CompletableFuture<Answer>> gateway;
    private final EventLoop loop;
    private final Listener listener;
    private final Map<Integer, CompletableFuture<Answer>> unanswered = new HashMap<>();
    private boolean closed;

    Stream(
        Function<Operation, CompletableFuture<Answer>> gateway, EventLoop loop, Listener listener) {
      this.gateway = gateway;
      this.loop = loop;
      this.listener = listener;
    }

    @Override
    public void open() {
      loop.execute(listener::accepted);
    }

    @Override
    public void write(SessionRequest message) {
      for (Operation operation : message.getOperationsList()) {
        int id = operation.getId();
        if (!operation.hasCancel()) {
          CompletableFuture<Answer> answer = gateway.apply(operation);
          unanswered.put(id, answer);
          answer
              .exceptionally(cancelled -> Answer.newBuilder().setCode(Status.CANCELLED).build())
              .thenAcceptAsync(result -> deliver(id, result), loop);
        } else if (unanswered.containsKey(id)) {
          unanswered.get(id).cancel(false);
        }
      }
    }

    @Override
    public void flush() {}

    @Override
    public void finish() {}

    @Override
    public void close() {
      closed = true;
      unanswered.values().forEach(answer -> answer.cancel(false));
    }

    private void deliver(int id, Answer answer) {
      unanswered.remove(id);
      if (!closed) {
        listener.received(
            SessionResponse.newBuilder().addAnswers(answer.toBuilder().setId(id)).build());
      }
    }
  }
}
