package dev.fenceline.spring.boot;

import java.lang.reflect.AnnotatedElement;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.lang.reflect.Proxy;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import org.springframework.aop.support.AopUtils;
import org.springframework.aop.support.StaticMethodMatcherPointcut;
import org.springframework.core.KotlinDetector;
import org.springframework.core.MethodClassKey;
import org.springframework.core.ResolvableType;
import org.springframework.core.annotation.MergedAnnotation;
import org.springframework.core.annotation.MergedAnnotationPredicates;
import org.springframework.core.annotation.MergedAnnotations;
import org.springframework.core.annotation.MergedAnnotations.SearchStrategy;
import org.springframework.core.env.PropertyResolver;
import org.springframework.util.Assert;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils;

/** Finds the methods that are {@link Locked}, and refuses those that a proxy can't guard. */
final class LockedMethods extends StaticMethodMatcherPointcut {
  private final PropertyResolver properties;
  private final Map<MethodClassKey, LockedMethod> found = new ConcurrentHashMap<>();
  private final Map<Class<?>, Boolean> checked = new ConcurrentHashMap<>();

  LockedMethods(PropertyResolver properties) {
    this.properties = properties;
    setClassFilter(this::anyIn);
  }

  @Override
  public boolean matches(Method method, Class<?> beanClass) {
    return find(method, beanClass) != null;
  }

  /** Checks every method of the class, so that a fault shows at start-up and not at a call. */
  boolean anyIn(Class<?> beanClass) {
    return checked.computeIfAbsent(
        ClassUtils.getUserClass(beanClass),
        type -> {
          boolean any = false;
          for (Method method : methodsOf(type)) {
            any |= matches(method, type);
          }
          return any;
        });
  }

  /** Refuses a method of this name that has an annotation of its own. */
  void refuseAsLifecycleMethod(String name, Class<?> beanClass) {
    Method method = ReflectionUtils.findMethod(ClassUtils.getUserClass(beanClass), name);
    if (method != null && nearestOn(method).isPresent()) {
      String id = ClassUtils.getQualifiedMethodName(method, beanClass);
      throw new IllegalStateException(LockedMethod.describe(id) + Lifecycle.REFUSAL);
    }
  }

  /** Returns null if the method isn't locked. */
  LockedMethod find(Method method, Class<?> beanClass) {
    return found.computeIfAbsent(
        new MethodClassKey(method, beanClass),
        key -> {
          String id = ClassUtils.getQualifiedMethodName(method, beanClass);
          Class<?> type = ClassUtils.getUserClass(beanClass);
          try {
            return read(id, AopUtils.getMostSpecificMethod(method, type), type);
          } catch (IllegalArgumentException e) {
            throw new IllegalStateException(LockedMethod.describe(id) + e.getMessage(), e);
          }
        });
  }

  private LockedMethod read(String id, Method method, Class<?> beanClass) {
    MergedAnnotation<Locked> locked =
        nearestOn(method)
            .or(() -> nearestOn(beanClass).filter(any -> isCoveredByItsClass(method, beanClass)))
            .orElse(null);
    if (locked == null) {
      return null;
    }
    checkProxyCanGuard(method, beanClass);
    Method annotated = locked.getSource() instanceof Method source ? source : declaredOf(method);
    return LockedMethod.of(id, locked.synthesize(), annotated, properties);
  }

  private static Method[] methodsOf(Class<?> type) {
    try {
      return ReflectionUtils.getAllDeclaredMethods(type);
    } catch (IllegalStateException e) {
      // A library's class whose methods name an absent library. Spring can't proxy it either.
      return new Method[0];
    }
  }

  private static Optional<MergedAnnotation<Locked>> nearestOn(AnnotatedElement element) {
    List<MergedAnnotation<Locked>> nearest =
        MergedAnnotations.from(element, SearchStrategy.TYPE_HIERARCHY).stream(Locked.class)
            .filter(MergedAnnotationPredicates.firstRunOf(MergedAnnotation::getAggregateIndex))
            .toList();
    Assert.isTrue(nearest.size() < 2, "it has several: give one of them all the names");
    return nearest.stream().findFirst();
  }

  /** A JDK proxy, such as a Spring Data repository, has parameter names only in its interface. */
  private static Method declaredOf(Method method) {
    return Proxy.isProxyClass(method.getDeclaringClass())
        ? ClassUtils.getInterfaceMethodIfPossible(method, method.getDeclaringClass())
        : method;
  }

  private static boolean isCoveredByItsClass(Method method, Class<?> beanClass) {
    return !Modifier.isPrivate(method.getModifiers())
        && !Modifier.isStatic(method.getModifiers())
        && !method.isSynthetic()
        && !ReflectionUtils.isObjectMethod(method)
        && !Lifecycle.calls(method, beanClass);
  }

  private static void checkProxyCanGuard(Method method, Class<?> beanClass) {
    int modifiers = method.getModifiers();
    int barred = Modifier.PRIVATE | Modifier.STATIC;
    barred |= Proxy.isProxyClass(beanClass) ? 0 : Modifier.FINAL;
    Assert.isTrue(
        (modifiers & barred) == 0,
        "a proxy can't lock a " + Modifier.toString(modifiers & barred) + " method");
    Assert.isTrue(
        (modifiers & (Modifier.PUBLIC | Modifier.PROTECTED)) != 0
            || method.getDeclaringClass().getPackageName().equals(beanClass.getPackageName()),
        "a proxy can't lock a package-private method of another package");
    Assert.isTrue(!Lifecycle.calls(method, beanClass), Lifecycle.REFUSAL);
    Assert.isTrue(
        !KotlinDetector.isSuspendingFunction(method),
        "a suspending function would go on after the lock is released");
    Class<?> result = ResolvableType.forMethodReturnType(method, beanClass).toClass();
    Assert.isTrue(!DeferredWork.outlivesLock(result), () -> DeferredWork.refusal(result));
  }
}
