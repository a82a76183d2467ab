package shop;

import dev.fenceline.Safeguard;
import java.util.List;
import java.util.Map;
import java.util.Set;
import shop.Ways.Way;

/** What to buy, and how. See {@code Variant} in test/framework/spring-variants.ts. */
record Purchase(
    Map<String, Integer> cart,
    Way way,
    Way innerWay,
    Position position,
    Read reads,
    boolean fenced,
    Set<Safeguard> without,
    Step pauseAt) {
  enum Position {
    outside,
    inside,
    eachLine
  }

  enum Read {
    beforeTransaction,
    beforeLock
  }

  enum Step {
    beforeLock,
    beforeRead,
    beforeWrite,
    beforeCommit
  }

  List<String> skus() {
    return List.copyOf(cart.keySet());
  }
}
