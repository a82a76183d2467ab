package dev.fenceline.bench;

import dev.fenceline.LockClient;
import dev.fenceline.testbed.Gateway;
import dev.fenceline.testbed.Redis;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.locks.Lock;
import java.util.function.IntFunction;
import org.redisson.Redisson;
import org.redisson.api.RedissonClient;
import org.redisson.config.Config;

/**
 * Fenceline beside Redisson, both as shipped, on one Redis. Progress goes to stderr and a Markdown
 * table to stdout. BENCH_SECONDS sets the length of a round, and BENCH_ROUNDS their number.
 *
 * <p>The threads of one JVM lock and unlock without pause, each on its own name or all on one. The
 * locks take turns, one round each, and the table shows medians.
 */
public final class Benchmark {
  private static final int THREADS = 64;
  private static final int WARM_UPS = 3;
  private static final int ROUNDS = (int) setting("BENCH_ROUNDS", 7);
  private static final Duration ROUND =
      Duration.ofMillis((long) (1_000 * setting("BENCH_SECONDS", 2)));

  private record Case(String work, String lock, IntFunction<Lock> ofThread, List<Round> rounds) {
    Case(String work, String lock, IntFunction<Lock> ofThread) {
      this(work, lock, ofThread, new ArrayList<>());
    }

    List<Double> rates() {
      return rounds.stream().map(Round::cyclesPerSecond).sorted().toList();
    }

    double median() {
      return (rates().get(ROUNDS / 2) + rates().get((ROUNDS - 1) / 2)) / 2;
    }
  }

  public static void main(String[] arguments) throws Exception {
    try (Redis redis = new Redis();
        Gateway gateway = new Gateway(redis);
        LockClient fenceline = gateway.client().build()) {
      Config config = new Config();
      config.useSingleServer().setAddress(redis.url());
      RedissonClient redisson = Redisson.create(config);
      try {
        // Sits out the recovery window of a fresh Redis.
        fenceline.acquire("first").release();
        List<Case> cases =
            List.of(
                new Case("own names", "Fenceline", i -> fenceline.getLock("own:" + i)),
                new Case("own names", "Redisson `getLock`", i -> redisson.getLock("own:" + i)),
                new Case("one name", "Fenceline", i -> fenceline.getLock("one:0")),
                new Case("one name", "Redisson `getFairLock`", i -> redisson.getFairLock("one:0")),
                new Case("one name", "Redisson `getLock`", i -> redisson.getLock("one:plain")));
        measure(cases);
        print(cases);
      } finally {
        redisson.shutdown();
      }
    }
  }

  private static void measure(List<Case> cases) throws Exception {
    List<Case> order = new ArrayList<>(cases);
    for (int i = 1 - WARM_UPS; i <= ROUNDS; i++) {
      for (Case each : order) {
        Round round = Round.run(THREADS, each.ofThread, each.work.equals("one name"), ROUND);
        if (i > 0) {
          each.rounds.add(round);
        }
        System.err.printf(
            "%-8s %-10s %-23s %,8.0f cycles/s%n",
            i > 0 ? "round " + i : "warm-up", each.work, each.lock, round.cyclesPerSecond());
      }
      // So that nobody always follows the same neighbour.
      Collections.reverse(order);
    }
  }

  private static void print(List<Case> cases) {
    System.out.printf(
        "%n%d threads, median of %d rounds of %.1f s; Java %s, %d cores, Redisson %s%n%n",
        THREADS,
        ROUNDS,
        ROUND.toMillis() / 1e3,
        System.getProperty("java.version"),
        Runtime.getRuntime().availableProcessors(),
        Redisson.class.getPackage().getImplementationVersion());
    System.out.println(
        "| work | lock | cycles/s | lowest to highest | Fenceline against it | worst wait |");
    System.out.println("| --- | --- | ---: | ---: | ---: | ---: |");
    Case ours = cases.get(0);
    for (Case each : cases) {
      if (!each.work.equals(ours.work)) {
        ours = each; // Fenceline comes first in each kind of work.
      }
      System.out.printf(
          "| %s | %s | %,.0f | %,.0f to %,.0f | %s | %,d ms |%n",
          each.work,
          each.lock,
          each.median(),
          each.rates().get(0),
          each.rates().get(ROUNDS - 1),
          each == ours ? "" : "%.2fx".formatted(ours.median() / each.median()),
          Collections.max(each.rounds.stream().map(Round::worstWait).toList()).toMillis());
    }
  }

  private static double setting(String name, double otherwise) {
    String value = System.getenv(name);
    return value == null ? otherwise : Double.parseDouble(value);
  }
}
