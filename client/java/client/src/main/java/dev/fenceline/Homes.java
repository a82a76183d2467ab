package dev.fenceline;

import static dev.fenceline.Clock.NEVER;
import static dev.fenceline.Clock.SECOND;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.fenceline.v1.Operation;
import io.netty.channel.EventLoop;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.zip.CRC32;

/**
 * Chooses the gateway for a name's Acquires and Releases, because a hand-over inside one gateway
 * saves a round trip. Every client, in every language, ranks the gateways for a name in the same
 * way.
 */
final class Homes {
  /** Each home costs a connection. A client that knows more gateways uses one at a time. */
  private static final int MAX_HOMES = 32;

  /** How often a busy client with several gateways asks DNS for new ones. */
  private static final long LOOK_UP_EVERY = 5 * SECOND;

  private final Dial dial;
  private final EventLoop loop;
  private final RunningTime time;
  private final Session.Owner owner;
  private final long patience;

  /** Empty if there is nothing to choose from. */
  private final List<Home> listed = new ArrayList<>();

  /** Also those that DNS no longer lists, while they owe answers. */
  private final List<Home> all = new ArrayList<>();

  /** By {@link Clock}. */
  private long lookUpAt;

  /** {@code patience} is how long a call may wait for its home's connection. */
  Homes(Dial dial, EventLoop loop, RunningTime time, Session.Owner owner, long patience) {
    this.dial = dial;
    this.loop = loop;
    this.time = time;
    this.owner = owner;
    this.patience = patience;
    lookUpAt = dial.addresses().size() > 1 ? Clock.now() : NEVER;
  }

  /** What a gateway adds to each name's score. */
  static int seedOf(InetSocketAddress gateway) {
    byte[] ip = gateway.getAddress().getAddress();
    return crc32(
        ByteBuffer.allocate(ip.length + 2).put(ip).putShort((short) gateway.getPort()).array());
  }

  static int hashOf(String name) {
    return crc32(name.getBytes(UTF_8));
  }

  /** For one name, no two seeds have the same score. */
  static long score(int nameHash, int seed) {
    int x = nameHash ^ seed;
    x = ((x >>> 16) ^ x) * 0x45d9f3b;
    x = ((x >>> 16) ^ x) * 0x45d9f3b;
    return Integer.toUnsignedLong((x >>> 16) ^ x);
  }

  boolean areInUse() {
    return !all.isEmpty();
  }

  /** The best home that works, or else {@code any}. Null if the call should wait for its home. */
  Session sessionFor(Call call, Operation.Builder operation, Session any, long now) {
    if (listed.isEmpty() || !operation.hasAcquire() && !operation.hasRelease()) {
      return any;
    }
    String name =
        operation.hasAcquire()
            ? operation.getAcquire().getName()
            : operation.getRelease().getName();
    int hash = hashOf(name);
    for (Home home = best(hash, NEVER); home != null; home = best(hash, score(hash, home.seed))) {
      Session session = home.sessionFor(name, now);
      if (session != null) {
        return session;
      }
      if (call.startedAt > now - patience && home.beganOpeningAfter(now - patience)) {
        return null;
      }
    }
    return any;
  }

  /** When a home was last known to be running. */
  long reachedAt() {
    return all.stream().mapToLong(home -> home.route.reachedAt()).max().orElse(0);
  }

  boolean areChanging() {
    return all.stream().anyMatch(home -> home.route.isChanging());
  }

  void accepted(Session session) {
    all.forEach(home -> home.accepted(session, time.now()));
    update();
  }

  void doubt(Session session) {
    all.forEach(home -> home.doubt(session));
  }

  void ended(Session session) {
    all.forEach(home -> home.ended(session));
  }

  void flush(long now) {
    for (Home home : all) {
      home.flush(now);
    }
    if (lookUpAt != NEVER && Clock.now() >= lookUpAt) {
      lookUpAt = dial.addresses().size() > 1 || areInUse() ? Clock.now() + LOOK_UP_EVERY : NEVER;
      dial.lookUp(this::update, loop);
    }
  }

  void watch(long now, boolean areNeeded) {
    all.forEach(home -> home.watch(now, areNeeded));
    all.removeIf(home -> !home.route.isChanging() && !listed.contains(home));
  }

  void close() {
    all.forEach(home -> home.route.close());
    all.clear();
    listed.clear();
    lookUpAt = NEVER;
  }

  private static int crc32(byte[] bytes) {
    CRC32 crc = new CRC32();
    crc.update(bytes);
    return (int) crc.getValue();
  }

  private Home best(int hash, long below) {
    Home best = null;
    long highest = -1;
    for (Home home : listed) {
      long score = score(hash, home.seed);
      if (score < below && score > highest) {
        best = home;
        highest = score;
      }
    }
    return best;
  }

  /** Follows the last answers of DNS. */
  private void update() {
    Map<Integer, Dial> found = new HashMap<>();
    dial.gateways().forEach((gateway, only) -> found.put(seedOf(gateway), only));
    if (found.size() < 2 || found.size() > MAX_HOMES) {
      found.clear();
    }
    for (Home home : List.copyOf(listed)) {
      if (found.remove(home.seed) == null) {
        listed.remove(home);
        home.leave();
      }
    }
    found.forEach(
        (seed, only) -> {
          Home home = new Home(seed, new Gateways(only, loop, time, owner));
          listed.add(home);
          all.add(home);
          lookUpAt = Math.min(lookUpAt, Clock.now() + LOOK_UP_EVERY);
        });
  }
}
