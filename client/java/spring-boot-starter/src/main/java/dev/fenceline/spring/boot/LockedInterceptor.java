package dev.fenceline.spring.boot;

import dev.fenceline.CriticalSection;
import dev.fenceline.LockClient;
import java.lang.reflect.Method;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Future;
import java.util.function.Supplier;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.springframework.aop.support.AopUtils;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.util.Assert;
import org.springframework.util.ReflectionUtils;

/** Takes a {@link Locked} method's locks, runs it, and releases them when its work has ended. */
final class LockedInterceptor implements MethodInterceptor {
  private final LockedMethods methods;
  private final BeanFactory beans;
  private final Supplier<LockClient> client;

  LockedInterceptor(LockedMethods methods, BeanFactory beans, Supplier<LockClient> client) {
    this.methods = methods;
    this.beans = beans;
    this.client = client;
  }

  @Override
  public Object invoke(MethodInvocation invocation) throws Throwable {
    LockedCall call = enter(invocation);
    Object result;
    try {
      result = invocation.proceed();
      checkResult(call.method, invocation.getMethod(), result);
    } catch (Throwable failure) {
      call.end(false);
      throw failure;
    } finally {
      call.returned();
    }
    if (result instanceof CompletionStage<?> work) {
      return endAfter(work, call);
    }
    call.end(true);
    return result;
  }

  private LockedCall enter(MethodInvocation invocation) throws InterruptedException {
    Object bean = Objects.requireNonNull(invocation.getThis());
    LockedMethod method = methods.find(invocation.getMethod(), AopUtils.getTargetClass(bean));
    try {
      Set<String> names = method.names(invocation.getArguments(), beans);
      CriticalSection section = client.get().enter(names, method.options());
      Assert.state(section != null, "a mocked LockClient can't serve @Locked: use FakeLockClient");
      return LockedCall.begin(method, section);
    } catch (InterruptedException e) {
      if (ReflectionUtils.declaresException(invocation.getMethod(), InterruptedException.class)) {
        throw e;
      }
      Thread.currentThread().interrupt();
      throw new CancellationException(LockedMethod.describe(method.id()) + "it was interrupted");
    }
  }

  /** Start-up has checked the declared type, but that may be as wide as Object. */
  private static void checkResult(LockedMethod method, Method declared, Object result) {
    boolean guarded =
        result instanceof CompletionStage
            ? declared.getReturnType().isAssignableFrom(CompletableFuture.class)
            : result == null || !DeferredWork.outlivesLock(result.getClass());
    Assert.state(
        guarded,
        () -> LockedMethod.describe(method.id()) + DeferredWork.refusal(result.getClass()));
  }

  /** The caller gets a copy, so that cancelling it can't take the lock from running work. */
  private static CompletableFuture<Object> endAfter(CompletionStage<?> work, LockedCall call) {
    CompletableFuture<Object> copy = new CompletableFuture<>();
    call.leaveThread();
    // Work that goes on after the commit must still hear of a loss.
    call.committed = call.committed && work instanceof Future<?> future && future.isDone();
    work.whenComplete((value, failure) -> call.end(failure == null))
        .whenComplete(
            (value, failure) -> {
              if (failure == null) {
                copy.complete(value);
              } else {
                copy.completeExceptionally(failure);
              }
            });
    return copy;
  }
}
