package dev.fenceline.spring.boot;

import dev.fenceline.Safeguard;
import java.lang.annotation.Documented;
import java.lang.annotation.ElementType;
import java.lang.annotation.Inherited;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import org.springframework.core.annotation.AliasFor;

/**
 * Runs a bean's method under a lock. The lock is taken before the method's transaction begins, and
 * released after it completes. A transaction whose lease was lost is rolled back.
 *
 * <pre>{@code
 * @Locked(name = "'stock:' + #id", waitUpTo = "5s")
 * @Transactional
 * public void sell(String id) { … CurrentLease.get().fencingToken() … }
 * }</pre>
 *
 * <p>On a class or an interface it covers each method that has no {@code @Locked} of its own. As
 * with {@code @Transactional}, a call on {@code this} passes no proxy, and so takes no lock.
 *
 * <p>The method's exceptions reach the caller unchanged. An interrupted wait throws {@link
 * InterruptedException} if the method declares it. Otherwise it throws {@code
 * CancellationException}, and the thread stays interrupted.
 */
@Documented
@Inherited
@Retention(RetentionPolicy.RUNTIME)
@Target({ElementType.METHOD, ElementType.TYPE})
public @interface Locked {
  /** The same as {@link #name}. */
  @AliasFor("name")
  String[] value() default {};

  /**
   * Expressions (SpEL) over the method's parameters. Each returns a name, or a collection or array
   * of names. The method runs once all are held.
   */
  @AliasFor("value")
  String[] name() default {};

  /** How long to wait in the queue, such as "5s". "0" tries once. Default: 30 s. */
  String waitUpTo() default "";

  /** Fails at once if this many callers already wait, such as "200". Default: no limit. */
  String maxWaiters() default "";

  /**
   * Takes the lease from a method, or its future, that still has it after this long, such as "10s".
   * Default: no limit, but an hour for a future that is not {@link #longLived}.
   */
  String maxHold() default "";

  /** How long the lease outlasts a holder that stops renewing it. Default: the client's. */
  String ttl() default "";

  /** Whether to run beside other shared holders: a read lock. */
  boolean shared() default false;

  /** Makes it a semaphore with this many holders at most, such as "4" or "${exports.limit}". */
  String permits() default "";

  /** Whether the method is meant to run for long, so that the gateway's alerts leave it out. */
  boolean longLived() default false;

  /** The safeguards to turn off for this method. */
  Safeguard[] without() default {};
}
