package dev.fenceline;

import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;

/** The order in which every client takes several locks. Waits in this order form no cycle. */
final class Names {
  static final Comparator<String> ORDER =
      Comparator.comparing(name -> name.getBytes(StandardCharsets.UTF_8), Arrays::compareUnsigned);

  private Names() {}

  /** Checks them, and drops repeats. */
  static List<String> sorted(Collection<String> names) {
    if (names.isEmpty()) {
      throw new IllegalArgumentException("at least one name is needed");
    }
    return names.size() == 1
        ? List.of(Limits.name(names.iterator().next()))
        : names.stream().map(Limits::name).distinct().sorted(ORDER).toList();
  }
}
