package dev.fenceline;

import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;

/** The leader is the holder of the lock with this name. Its queue is the order of succession. */
public final class Election {
  private final LockClient client;
  private final String name;

  Election(LockClient client, String name) {
    this.client = client;
    this.name = name;
  }

  public String name() {
    return name;
  }

  public Candidacy stand() {
    return stand(new CandidateOptions());
  }

  /**
   * Becomes a candidate, and returns at once. The candidate waits with no time limit, through any
   * outage, and queues again after each loss, once its callbacks have returned.
   */
  public Candidacy stand(CandidateOptions options) {
    if (client.context.isClosed()) {
      throw FencelineException.closed();
    }
    Candidacy candidacy = new Candidacy(client, name, options);
    Threads.CALLBACKS.execute(candidacy::run);
    return candidacy;
  }

  /** Asks a gateway who leads. Empty while nobody does. */
  public Optional<Leader> leader() {
    return Leader.of(client.inspect(name));
  }

  /** Tells the listener who leads, now and at each change, as {@link LockClient#watch} does. */
  public Watch follow(Consumer<? super Optional<Leader>> listener) {
    Objects.requireNonNull(listener, "listener");
    AtomicReference<Optional<Leader>> last = new AtomicReference<>();
    return client.watch(
        name,
        lock -> {
          Optional<Leader> leader = Leader.of(lock);
          if (!leader.equals(last.getAndSet(leader))) {
            listener.accept(leader);
          }
        });
  }
}
