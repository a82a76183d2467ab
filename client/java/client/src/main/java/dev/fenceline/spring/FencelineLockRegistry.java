package dev.fenceline.spring;

import dev.fenceline.FencedLock;
import dev.fenceline.FencelineException;
import dev.fenceline.LockClient;
import java.lang.ref.WeakReference;
import java.lang.reflect.Proxy;
import java.time.Duration;
import java.util.ConcurrentModificationException;
import java.util.Map;
import java.util.WeakHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.locks.Condition;
import org.springframework.aop.support.AopUtils;
import org.springframework.dao.CannotAcquireLockException;
import org.springframework.integration.support.locks.LockRegistry;
import org.springframework.integration.util.CheckedCallable;
import org.springframework.integration.util.CheckedRunnable;
import org.springframework.util.Assert;
import org.springframework.util.ClassUtils;

/**
 * Spring Integration's locks on Fenceline. They behave as {@link FencedLock} does: renewed unless
 * taken with a time to live. They throw what the locks of {@code RedisLockRegistry} throw. The
 * registry forgets a lock object that nobody refers to, so nothing needs expiring.
 *
 * <p>One class serves Spring Integration 6 and 7. On 7, {@code LockRegistry} has a type parameter,
 * so it is a raw supertype there. The overrides keep {@code executeLocked} generic.
 */
public final class FencelineLockRegistry implements LockRegistry {
  private static final String DISTRIBUTED_LOCK =
      "org.springframework.integration.support.locks.DistributedLock";
  private static final ClassLoader LOADER = FencelineLockRegistry.class.getClassLoader();

  /** Null on Spring Integration 6. */
  private static final Class<?> LOCK_TYPE_OF_7 =
      ClassUtils.isPresent(DISTRIBUTED_LOCK, LOADER)
          ? ClassUtils.resolveClassName(DISTRIBUTED_LOCK, LOADER)
          : null;

  private final LockClient client;
  private final String prefix;
  private final boolean longLived;

  /** Each lock refers to its key here. */
  private final Map<String, WeakReference<RegistryLock>> obtained = new WeakHashMap<>();

  /** Uses the keys as they are. */
  public FencelineLockRegistry(LockClient client) {
    this(client, "");
  }

  /** Puts a prefix, such as {@code "orders:"}, before each key. */
  public FencelineLockRegistry(LockClient client, String prefix) {
    this(client, prefix, false);
  }

  private FencelineLockRegistry(LockClient client, String prefix, boolean longLived) {
    this.client = client;
    this.prefix = prefix;
    this.longLived = longLived;
  }

  /**
   * The same registry, for leader election: its locks are meant to be held and waited for without
   * end, so the gateway's alerts leave them out.
   */
  public FencelineLockRegistry longLived() {
    return new FencelineLockRegistry(client, prefix, true);
  }

  @Override
  public RegistryLock obtain(Object key) {
    // Another object's text may differ between processes, which would then take different locks.
    Assert.isInstanceOf(String.class, key, "a lock's key must be a String");
    String name = prefix + key;
    synchronized (obtained) {
      WeakReference<RegistryLock> known = obtained.get(name);
      RegistryLock lock = known == null ? null : known.get();
      if (lock == null) {
        lock = newLock(name);
        obtained.remove(name);
        obtained.put(name, new WeakReference<>(lock));
      }
      return lock;
    }
  }

  private RegistryLock newLock(String name) {
    // A leader enters its lock again at each heartbeat, to learn whether it still leads.
    FencedLock strict = client.getLock(name).withStrictReentry();
    RegistryLock lock = new Adapter(longLived ? strict.longLived() : strict);
    if (LOCK_TYPE_OF_7 == null) {
      return lock;
    }
    // If both interfaces have a method, the proxy passes RegistryLock's, since that is listed
    // first.
    return (RegistryLock)
        Proxy.newProxyInstance(
            LOADER,
            new Class<?>[] {RegistryLock.class, LOCK_TYPE_OF_7},
            (proxy, method, arguments) ->
                method.getName().equals("equals")
                    ? proxy == arguments[0]
                    : AopUtils.invokeJoinpointUsingReflection(lock, method, arguments));
  }

  @Override
  public <E extends Throwable> void executeLocked(Object key, CheckedRunnable<E> work)
      throws E, InterruptedException {
    LockRegistry.super.executeLocked(key, work);
  }

  @Override
  public <T, E extends Throwable> T executeLocked(Object key, CheckedCallable<T, E> work)
      throws E, InterruptedException {
    return LockRegistry.super.executeLocked(key, work);
  }

  @Override
  public <E extends Throwable> void executeLocked(
      Object key, Duration waitTime, CheckedRunnable<E> work)
      throws E, InterruptedException, TimeoutException {
    LockRegistry.super.executeLocked(key, waitTime, work);
  }

  @Override
  public <T, E extends Throwable> T executeLocked(
      Object key, Duration waitTime, CheckedCallable<T, E> work)
      throws E, InterruptedException, TimeoutException {
    return LockRegistry.super.executeLocked(key, waitTime, work);
  }

  private interface Attempt<E extends Exception> {
    boolean run() throws E;
  }

  private record Adapter(FencedLock delegate) implements RegistryLock {
    @Override
    public void lock() {
      lockFor(0);
    }

    @Override
    public void lock(Duration ttl) {
      lockFor(leaseNanos(ttl));
    }

    @Override
    public void lockInterruptibly() throws InterruptedException {
      translated(
          () -> {
            delegate.lockInterruptibly();
            return true;
          });
    }

    @Override
    public boolean tryLock() {
      return translated(delegate::tryLock);
    }

    @Override
    public boolean tryLock(long waitTime, TimeUnit unit) throws InterruptedException {
      return translated(() -> delegate.tryLock(waitTime, unit));
    }

    @Override
    public boolean tryLock(Duration waitTime, Duration ttl) throws InterruptedException {
      long wait = TimeUnit.NANOSECONDS.convert(waitTime);
      return translated(() -> delegate.tryLock(wait, leaseNanos(ttl), TimeUnit.NANOSECONDS));
    }

    @Override
    public void unlock() {
      try {
        delegate.unlock();
      } catch (IllegalMonitorStateException e) {
        throw e.getCause() instanceof FencelineException loss
            ? new ConcurrentModificationException(e.getMessage(), loss)
            : new IllegalStateException(e.getMessage(), e);
      }
    }

    @Override
    public Condition newCondition() {
      return delegate.newCondition();
    }

    private void lockFor(long leaseNanos) {
      translated(
          () -> {
            delegate.lock(leaseNanos, TimeUnit.NANOSECONDS);
            return true;
          });
    }

    private static <E extends Exception> boolean translated(Attempt<E> attempt) throws E {
      try {
        return attempt.run();
      } catch (FencelineException e) {
        throw new CannotAcquireLockException(e.getMessage(), e);
      }
    }

    private static long leaseNanos(Duration ttl) {
      Assert.isTrue(ttl.compareTo(Duration.ZERO) > 0, "the time to live must be positive");
      return TimeUnit.NANOSECONDS.convert(ttl);
    }
  }
}
