package dev.fenceline.spring.boot;

import java.nio.file.Path;
import java.util.Map;
import java.util.Objects;
import java.util.regex.Pattern;
import org.springframework.beans.DirectFieldAccessor;
import org.springframework.core.annotation.MergedAnnotations;
import org.springframework.core.annotation.MergedAnnotations.SearchStrategy;
import org.springframework.expression.TypedValue;
import org.springframework.expression.spel.ExpressionState;
import org.springframework.expression.spel.SpelNode;
import org.springframework.expression.spel.ast.OpPlus;
import org.springframework.expression.spel.ast.SpelNodeImpl;
import org.springframework.util.Assert;
import org.springframework.util.ClassUtils;

/**
 * An operand of "+" in a name. SpEL would write "stock:null" or "stock:Item@1b6d3586", which is not
 * the name that the resource's other holders use. SpEL has no hook to refuse such values, so this
 * class wraps the node.
 */
final class NamePart extends SpelNodeImpl {
  /** How a record, Lombok or an IDE prints an object with several fields. */
  private static final Pattern SEVERAL_FIELDS =
      Pattern.compile("[\\w.$@]+ ?[\\[({]\\w+ ?=.*?, ?\\w+ ?=");

  private NamePart(SpelNodeImpl operand) {
    super(operand.getStartPosition(), operand.getEndPosition(), operand);
  }

  static void wrapAllIn(SpelNode node) {
    for (int i = 0; i < node.getChildCount(); i++) {
      wrapAllIn(node.getChild(i));
    }
    if (node instanceof OpPlus) {
      SpelNodeImpl[] operands =
          (SpelNodeImpl[])
              Objects.requireNonNull(new DirectFieldAccessor(node).getPropertyValue("children"));
      for (int i = 0; i < operands.length; i++) {
        operands[i] = new NamePart(operands[i]);
      }
    }
  }

  static String textOf(Object value) {
    Assert.notNull(value, "a name or a part of one is null");
    Class<?> type = value.getClass();
    if (value instanceof CharSequence || value instanceof Number || value instanceof Path) {
      return value.toString();
    }
    Assert.isTrue(
        !(value instanceof Map || value instanceof Map.Entry),
        "a map's values would be a part of the name: for one name for each key, write"
            + " #cart.keySet().!['stock:' + #this]");
    Assert.isTrue(
        !(value instanceof Iterable) && !type.isArray(),
        "a collection can't be a part of a name: for one name each, write #ids.!['stock:' + #this]");
    Assert.isTrue(
        hasOwnText(type),
        () -> "a " + type.getName() + " has no text that can be a name: use its id");
    String text = value.toString();
    Assert.isTrue(
        !SEVERAL_FIELDS.matcher(text).lookingAt(),
        () ->
            "all the fields of a "
                + type.getName()
                + " would be a part of the name: use its id, or toString() if they all identify it");
    return text;
  }

  /** An entity's text may show its state, which differs between the holders. */
  private static boolean hasOwnText(Class<?> type) {
    return !type.getName().startsWith("java.util.Optional")
        && !MergedAnnotations.from(type, SearchStrategy.SUPERCLASS)
            .isPresent("jakarta.persistence.Entity")
        && ClassUtils.getMethod(type, "toString", new Class<?>[0]).getDeclaringClass()
            != Object.class;
  }

  @Override
  public TypedValue getValueInternal(ExpressionState state) {
    Object value = children[0].getValue(state);
    return new TypedValue(value instanceof Number ? value : textOf(value));
  }

  @Override
  public String toStringAST() {
    return children[0].toStringAST();
  }
}
