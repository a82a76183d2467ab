package dev.fenceline;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** The semaphore permits that one client holds, by name, each with the thread that took it. */
final class Permits {
  private final Map<String, Map<Lease, Thread>> byName = new HashMap<>();

  synchronized void add(List<Lease> leases) {
    for (Lease lease : leases) {
      byName
          .computeIfAbsent(lease.name(), name -> new LinkedHashMap<>())
          .put(lease, Thread.currentThread());
    }
  }

  /**
   * Removes and returns the permits to release. It prefers the calling thread's own. Next it
   * prefers lost ones, since work may still be running under a live one.
   *
   * @throws IllegalStateException if there are too few, and then it removes none
   */
  synchronized List<Lease> remove(String name, int count) {
    Map<Lease, Thread> held = byName.getOrDefault(name, Map.of());
    if (held.size() < count) {
      throw new IllegalStateException(
          "this client holds %d permits of %s, so it can't release %d"
              .formatted(held.size(), Text.quoted(name), count));
    }
    Map<Integer, List<Lease>> byRank = new TreeMap<>();
    held.forEach(
        (lease, taker) -> {
          int rank = (taker == Thread.currentThread() ? 0 : 2) + (lease.isValid() ? 1 : 0);
          byRank.computeIfAbsent(rank, none -> new ArrayList<>()).add(lease);
        });
    List<Lease> chosen = byRank.values().stream().flatMap(List::stream).limit(count).toList();
    chosen.forEach(held::remove);
    if (held.isEmpty()) {
      byName.remove(name);
    }
    return chosen;
  }
}
