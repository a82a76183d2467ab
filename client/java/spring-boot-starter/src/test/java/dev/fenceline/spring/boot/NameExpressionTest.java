package dev.fenceline.spring.boot;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.UUID;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.beans.factory.support.StaticListableBeanFactory;
import org.springframework.core.env.MapPropertySource;
import org.springframework.mock.env.MockEnvironment;
import org.springframework.util.ReflectionUtils;

class NameExpressionTest {
  public record Item(String sku) {}

  public record Line(String sku, int count) {}

  public static class Tenants {
    public String of(String id) {
      return id == null ? "default" : id;
    }
  }

  private static final Method SELL =
      ReflectionUtils.findMethod(NameExpressionTest.class, "sell", Object.class);

  private final MockEnvironment properties = new MockEnvironment();

  NameExpressionTest() {
    properties
        .getPropertySources()
        .addFirst(new MapPropertySource("test", Map.of("shop", "Al's #1 $")));
  }

  void sell(Object id) {}

  private List<String> names(String source, Object id) {
    return new NameExpression(source, SELL, properties)
        .evaluate(
            new Object[] {id}, new StaticListableBeanFactory(Map.of("tenants", new Tenants())));
  }

  @Test
  void readsParametersPropertiesAndBeans() {
    UUID id = UUID.randomUUID();
    assertThat(names("'stock:' + #id", id)).containsExactly("stock:" + id);
    assertThat(names("#p0", 7)).containsExactly("7");
    assertThat(names("'stock:' + #id.sku", new Item("a"))).containsExactly("stock:a");
    assertThat(names("'stock:' + #id[a]", Map.of("a", 1))).containsExactly("stock:1");
    assertThat(names("'stock:' + (#id ?: 'all')", null)).containsExactly("stock:all");
    assertThat(names("@tenants.of(#id) + ':x'", null)).containsExactly("default:x");
    assertThat(names("'${shop}:${absent:x}:' + #id", 1)).containsExactly("Al's #1 $:x:1");
  }

  @Test
  void takesCollectionsAndArrays() {
    assertThat(names("#id.!['s:' + #this]", new long[] {1, 2})).containsExactly("s:1", "s:2");
    assertThat(names("#id.!['s:' + sku]", List.of(new Item("a")))).containsExactly("s:a");
    assertThat(names("#id.keySet().!['s:' + #this]", Map.of("A", 2))).containsExactly("s:A");
    assertThat(names("#id.!['s:' + key]", Map.of("A", 2))).containsExactly("s:A");
    assertThat(names("#id.toString()", new Line("A", 2))).containsExactly("Line[sku=A, count=2]");
    assertThat(names("#id", new int[] {1, 2})).containsExactly("1", "2");
  }

  @ParameterizedTest
  @ValueSource(strings = {"#{1 + 1}", "${shop}", "' + (1 + 1) + '", "#id", "a,b"})
  void aCallersTextStaysText(String text) {
    assertThat(names("'s:' + #id", text)).containsExactly("s:" + text);
    assertThat(names("#id", text)).containsExactly(text);
  }

  @Test
  void refusesValuesThatWouldNameAnotherLock() {
    refused("#id", null, "is null");
    refused("#id", "", "is empty");
    refused("'s:' + #id", null, "is null");
    refused("#id + ':s'", null, "is null");
    refused("'s:' + #id.sku + ':x'", new Item(null), "is null");
    refused("#id.!['s:' + #this]", Arrays.asList(1, null), "is null");
    refused("'s:' + #id", List.of(1, 2), "for one name each");
    refused("'s:' + #id", new Tenants(), "use its id");
    refused("'s:' + #id", Optional.of(1), "use its id");
    refused("'s:' + #id", OptionalLong.of(1), "use its id");
    refused("#id.!['s:' + #this]", Map.of("A", 2), "keySet()");
    refused("#id", Map.of("A", 2), "keySet()");
    refused("#id.!['s:' + #this]", List.of(new Line("A", 2)), "all the fields");
    refused("'s:' + #id", new JpaTest.Product(), "use its id");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {"stock", "stock:#id", "nightly-job", "a.b", "#{#id}", "${shop}", "'s:' + id"})
  void explainsTextWithoutQuotes(String source) {
    refused(source, 1, "in single quotes");
  }

  @Test
  void refusesUnknownParametersAndProperties() throws Exception {
    refused("'s:' + #di", 1, "no parameter #di");
    refused("'${absent}'", 1, "absent");
    Method withoutNames = String.class.getMethod("concat", String.class);
    assertThatIllegalArgumentException()
        .isThrownBy(() -> new NameExpression("#str", withoutNames, properties))
        .withMessageContaining("-parameters");
  }

  private void refused(String source, Object id, String reason) {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> names(source, id))
        .withMessageContaining(reason);
  }
}
