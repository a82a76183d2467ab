package shop;

import static java.util.concurrent.TimeUnit.SECONDS;

import dev.fenceline.FencedLock;
import dev.fenceline.Lease;
import dev.fenceline.LockClient;
import dev.fenceline.Safeguard;
import dev.fenceline.spring.FencelineLockRegistry;
import dev.fenceline.spring.RegistryLock;
import dev.fenceline.spring.boot.CurrentLease;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import java.util.function.Function;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.stereotype.Component;

/** Each way to take a lock, as its users write it. */
@Component
class Ways {
  enum Way {
    getLock,
    getMultiLock,
    withLock,
    Locked,
    registry,
    fixedLease
  }

  /** It can look up the lease of each name. */
  interface Work extends Consumer<Function<String, Lease>> {}

  private record Client(LockClient locks, FencelineLockRegistry registry) {}

  private final Map<Set<Safeguard>, Client> clients = new ConcurrentHashMap<>();
  private final LockedMethods methods;
  private final String address;

  Ways(
      LockClient locks,
      FencelineLockRegistry registry,
      LockedMethods methods,
      @Value("${fenceline.address}") String address) {
    clients.put(Set.of(), new Client(locks, registry));
    this.methods = methods;
    this.address = address;
  }

  void under(Way way, Set<Safeguard> without, List<String> names, Work work) {
    Client client = clients.computeIfAbsent(without, this::connect);
    switch (way) {
      case Locked -> viaAnnotation(without, names, () -> work.accept(CurrentLease::get));
      case getMultiLock -> {
        FencedLock lock = client.locks.getMultiLock(names);
        lock.lock();
        try {
          work.accept(lock::lease);
        } finally {
          lock.unlock();
        }
      }
      default -> nest(way, client, names.stream().sorted().toList(), new HashMap<>(), work);
    }
  }

  private void nest(
      Way way, Client client, List<String> names, Map<String, Lease> held, Work work) {
    if (held.size() == names.size()) {
      work.accept(held::get);
      return;
    }
    String name = names.get(held.size());
    underOne(
        way,
        client,
        name,
        lease -> {
          held.put(name, lease);
          nest(way, client, names, held, work);
        });
  }

  private static void underOne(Way way, Client client, String name, Consumer<Lease> work) {
    switch (way) {
      case withLock -> {
        try {
          client.locks.withLock(
              name,
              lease -> {
                work.accept(lease);
                return null;
              });
        } catch (InterruptedException e) {
          throw new IllegalStateException(e);
        }
      }
      case registry -> {
        RegistryLock lock = client.registry.obtain(name);
        lock.lock();
        try {
          // A registry's lock shows no lease, but the thread shares it with getLock.
          work.accept(client.locks.getLock(name).lease());
        } finally {
          lock.unlock();
        }
      }
      default -> {
        FencedLock lock = client.locks.getLock(name);
        if (way == Way.fixedLease) {
          lock.lock(3, SECONDS);
        } else {
          lock.lock();
        }
        try {
          work.accept(lock.lease());
        } finally {
          // As Redisson's users write it. It hides a loss, so only the commit guard can tell.
          if (lock.isHeldByCurrentThread()) {
            lock.unlock();
          }
        }
      }
    }
  }

  private void viaAnnotation(Set<Safeguard> without, List<String> names, Runnable work) {
    if (without.isEmpty()) {
      methods.guarded(names, work);
    } else if (without.size() == Safeguard.values().length) {
      methods.withoutAny(names, work);
    } else if (without.equals(Set.of(Safeguard.FRESH_ENTITIES))) {
      methods.withoutFreshEntities(names, work);
    } else if (without.equals(Set.of(Safeguard.OUTLAST_TRANSACTION))) {
      methods.withoutOutlasting(names, work);
    } else if (without.equals(Set.of(Safeguard.COMMIT_GUARD))) {
      methods.withoutCommitGuard(names, work);
    } else {
      throw new IllegalArgumentException("no method is without " + without);
    }
  }

  private Client connect(Set<Safeguard> without) {
    LockClient locks =
        LockClient.builder()
            .address(address.split(","))
            .without(without.toArray(Safeguard[]::new))
            .build();
    return new Client(locks, new FencelineLockRegistry(locks));
  }
}
