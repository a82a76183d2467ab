package dev.fenceline.spring.boot;

import dev.fenceline.LockOptions;
import java.lang.reflect.Method;
import java.time.Duration;
import java.util.Arrays;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.boot.convert.DurationStyle;
import org.springframework.core.env.PropertyResolver;
import org.springframework.expression.EvaluationException;
import org.springframework.util.Assert;

/**
 * What a method's {@link Locked} asks for.
 *
 * @param id the class and the method, which is also how Spring names the method's transaction
 */
record LockedMethod(String id, List<NameExpression> expressions, LockOptions options) {
  /** The expressions use the parameter names of {@code annotated}, which may be an interface's. */
  static LockedMethod of(String id, Locked locked, Method annotated, PropertyResolver properties) {
    Assert.notEmpty(locked.name(), "it needs a name");
    List<NameExpression> expressions =
        Arrays.stream(locked.name())
            .map(source -> new NameExpression(source, annotated, properties))
            .toList();

    LockOptions options = locked.shared() ? LockOptions.shared() : LockOptions.exclusive();
    if (!locked.permits().isEmpty()) {
      Assert.isTrue(!locked.shared(), "it can't be shared and have permits too");
      options = LockOptions.semaphore(number("permits", locked.permits(), properties));
    }
    if (!locked.maxWaiters().isEmpty()) {
      options = options.maxWaiters(number("maxWaiters", locked.maxWaiters(), properties));
    }
    if (!locked.maxHold().isEmpty()) {
      options = options.maxHold(duration("maxHold", locked.maxHold(), properties));
    }
    if (!locked.waitUpTo().isEmpty()) {
      options = options.waitUpTo(duration("waitUpTo", locked.waitUpTo(), properties));
    }
    if (!locked.ttl().isEmpty()) {
      options = options.ttl(duration("ttl", locked.ttl(), properties));
    }
    if (locked.longLived()) {
      options = options.longLived();
    }
    return new LockedMethod(id, expressions, options.without(locked.without()));
  }

  static String describe(String id) {
    return "@Locked on " + id + ": ";
  }

  Set<String> names(Object[] arguments, BeanFactory beans) {
    Set<String> names = new LinkedHashSet<>();
    try {
      expressions.forEach(expression -> names.addAll(expression.evaluate(arguments, beans)));
    } catch (IllegalArgumentException | EvaluationException e) {
      throw new IllegalArgumentException(describe(id) + e.getMessage(), e);
    }
    Assert.notEmpty(names, () -> describe(id) + "its collection of names is empty");
    return names;
  }

  private static int number(String element, String source, PropertyResolver properties) {
    String text = properties.resolveRequiredPlaceholders(source).strip();
    Assert.isTrue(text.matches("\\d{1,9}"), element + " must be a number, not " + text);
    return Integer.parseInt(text);
  }

  private static Duration duration(String element, String source, PropertyResolver properties) {
    String text = properties.resolveRequiredPlaceholders(source).replace(" ", "");
    // Spring would read "5" as milliseconds, and its writer may well have meant seconds.
    Assert.isTrue(!text.matches("0*[1-9]\\d*"), element + " needs a unit, as in " + text + "s");
    return DurationStyle.detectAndParse(text);
  }
}
