package dev.fenceline;

import java.time.Duration;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Collectors;

/** Leases on several locks that were taken together. It is lost when any of them is. */
public final class LeaseGroup implements AutoCloseable {
  private final List<Lease> leases;

  /** Made at its first use, which most groups never see. */
  private volatile Map<String, Lease> byName;

  LeaseGroup(List<Lease> leases) {
    this.leases = List.copyOf(leases);
  }

  /** In the order of the UTF-8 bytes of their names. */
  public List<Lease> leases() {
    return leases;
  }

  /**
   * The lease on one of the names.
   *
   * @throws IllegalArgumentException if the name is not in this group
   */
  public Lease get(String name) {
    if (byName == null) {
      byName = leases.stream().collect(Collectors.toMap(Lease::name, lease -> lease, (a, b) -> a));
    }
    Lease lease = byName.get(name);
    if (lease == null) {
      throw new IllegalArgumentException(
          Text.quoted(name) + " is not among the names that were acquired");
    }
    return lease;
  }

  /** Whether every lease can still be relied on. */
  public boolean isValid() {
    return leases.stream().allMatch(Lease::isValid);
  }

  /** The least that any of the leases has left. */
  public Duration remaining() {
    return leases.stream().map(Lease::remaining).min(Comparator.naturalOrder()).orElseThrow();
  }

  /** Calls back once, for the first lease that is lost. See {@link Lease#onLost}. */
  public LeaseGroup onLost(Consumer<? super FencelineException> callback) {
    AtomicBoolean told = new AtomicBoolean();
    for (Lease lease : leases) {
      lease.onLost(
          loss -> {
            if (!told.getAndSet(true)) {
              callback.accept(loss);
            }
          });
    }
    return this;
  }

  /** Makes every lease last at least {@code ttl} from now. */
  public void renew(Duration ttl) {
    forAll(lease -> lease.renewal(ttl));
  }

  /**
   * Frees all the locks. See {@link Lease#release()}.
   *
   * @return false if any lease had been lost
   */
  public boolean release() {
    return release(Duration.ZERO);
  }

  /** Ends the leases, but keeps the locks taken for {@code cooldown} from now. */
  public boolean release(Duration cooldown) {
    int cooldownMs = Limits.cooldownMs(cooldown);
    return !forAll(lease -> lease.end(cooldownMs)).contains(false);
  }

  /**
   * Releases the leases that are not yet released.
   *
   * @throws FencelineException {@code LEASE_LOST} if any of them had been lost
   */
  @Override
  public void close() {
    forAll(Lease::closing);
  }

  @Override
  public String toString() {
    return "LeaseGroup" + leases;
  }

  /** Gives each lease, after {@link Lease#awaitGroup}, the time that a single one would have. */
  void begin() {
    forAll(Lease::beginWithGroup);
  }

  /** Starts all the calls at once, and waits for them all even if one fails. */
  private <T> List<T> forAll(Function<Lease, CompletableFuture<T>> call) {
    List<CompletableFuture<T>> calls = leases.stream().map(call).toList();
    Futures.join(CompletableFuture.allOf(calls.toArray(CompletableFuture[]::new)));
    return calls.stream().map(CompletableFuture::join).toList();
  }
}
