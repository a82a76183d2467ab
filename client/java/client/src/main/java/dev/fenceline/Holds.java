package dev.fenceline;

import dev.fenceline.Hold.Kind;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.WeakHashMap;
import java.util.function.Predicate;
import java.util.stream.Collectors;

/**
 * The one table of what a thread holds, through any client and in any way. Re-entry, the commit
 * guard and the search for deadlocks all read it. Other threads use it too: a future or a JTA
 * transaction may end on one.
 */
final class Holds {
  /** A thread may let fixed leases expire with no unlock. This many are kept for a late one. */
  private static final int LOST_LOCKS_KEPT = 1_024;

  private static final int FIRST_SWEEP = 16;
  private static final ThreadLocal<Holds> OF_THREAD =
      ThreadLocal.withInitial(() -> new Holds(Thread.currentThread()));
  private static final Map<Holds, Boolean> TABLES =
      Collections.synchronizedMap(new WeakHashMap<>());

  /** What futures hold after their calls have returned. Any thread may be doing their work. */
  static final Holds OF_FUTURES = new Holds(null);

  /** Null for {@link #OF_FUTURES}. */
  private final Thread thread;

  /** Each list is in the order of entry. */
  private final Map<String, List<Hold>> byName = new HashMap<>();

  private int size;
  private int sweepAt = FIRST_SWEEP;
  private boolean isListed;

  private Holds(Thread thread) {
    this.thread = thread;
  }

  static Holds ofThread() {
    return OF_THREAD.get();
  }

  static List<Holds> ofAllThreads() {
    return List.of(TABLES.keySet().toArray(Holds[]::new));
  }

  /** What the threads that may be working under these holds are doing. */
  Collection<StackTraceElement[]> stacks() {
    return thread == null
        ? Thread.getAllStackTraces().values()
        : Collections.singleton(thread.getStackTrace());
  }

  synchronized List<Hold> all() {
    return byName.values().stream().flatMap(List::stream).toList();
  }

  synchronized List<Hold> find(ClientContext client, String name, Predicate<Hold> filter) {
    List<Hold> holds = byName.get(name);
    return holds == null
        ? List.of()
        : holds.stream()
            .filter(hold -> hold.lease.grant.context == client && filter.test(hold))
            .toList();
  }

  synchronized void add(Hold hold) {
    if (!isListed) {
      TABLES.put(this, true);
      isListed = true;
    }
    if (size >= sweepAt) {
      sweep();
    }
    byName.computeIfAbsent(hold.lease.name(), name -> new ArrayList<>(2)).add(hold);
    size++;
  }

  synchronized void remove(Hold hold) {
    List<Hold> holds = byName.get(hold.lease.name());
    if (holds != null && holds.remove(hold)) {
      size--;
      if (holds.isEmpty()) {
        byName.remove(hold.lease.name());
      }
    }
  }

  /** The leases whose loss must roll back a transaction that this thread begins now. */
  List<Lease> guardsOfNewTransaction() {
    List<Hold> guards =
        all().stream()
            .filter(hold -> hold.kind != Kind.KEPT && !hold.isLeftOver && !hold.lease.hasEnded())
            .filter(hold -> hold.lease.options.has(Safeguard.COMMIT_GUARD))
            .toList();
    Set<Job> sinceLastTransaction =
        guards.stream()
            .filter(hold -> !hold.hasGuarded)
            .map(hold -> hold.job)
            .collect(Collectors.toSet());
    for (Hold hold : guards) {
      hold.isLeftOver =
          !hold.coversWork() || hold.isFromEarlierRun(sinceLastTransaction.contains(hold.job));
      hold.hasGuarded = true;
      hold.hasRolledBack = !hold.isValid();
    }
    return guards.stream().filter(hold -> !hold.isLeftOver).map(hold -> hold.lease).toList();
  }

  private void sweep() {
    boolean isFull = size > LOST_LOCKS_KEPT;
    for (Hold hold : all()) {
      boolean isOver = hold.lease.hasEnded() || isFull && !hold.isValid();
      if (isOver && hold.kind != Kind.KEPT && (hold.kind != Kind.CALL || thread == null)) {
        remove(hold);
      }
    }
    sweepAt = 2 * size + FIRST_SWEEP;
  }
}
