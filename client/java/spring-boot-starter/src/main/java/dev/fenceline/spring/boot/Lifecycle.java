package dev.fenceline.spring.boot;

import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import org.springframework.beans.factory.Aware;
import org.springframework.beans.factory.DisposableBean;
import org.springframework.beans.factory.InitializingBean;
import org.springframework.beans.factory.config.BeanDefinition;
import org.springframework.beans.factory.support.AbstractBeanDefinition;
import org.springframework.core.annotation.MergedAnnotations;
import org.springframework.util.ClassUtils;

/** The methods that Spring calls on a bean itself, and not on its proxy, to set it up or end it. */
final class Lifecycle {
  static final String REFUSAL =
      "Spring calls a lifecycle method without the proxy: let it call another bean";

  private static final List<String> ANNOTATIONS =
      List.of(
          "jakarta.annotation.PostConstruct",
          "jakarta.annotation.PreDestroy",
          "jakarta.annotation.Resource",
          "jakarta.inject.Inject",
          "javax.annotation.PostConstruct",
          "javax.annotation.PreDestroy",
          "org.springframework.beans.factory.annotation.Autowired",
          "org.springframework.beans.factory.annotation.Value");

  private Lifecycle() {}

  static boolean calls(Method method, Class<?> beanClass) {
    return ANNOTATIONS.stream().anyMatch(MergedAnnotations.from(method)::isPresent)
        || ClassUtils.getAllInterfacesForClassAsSet(beanClass).stream()
            .flatMap(type -> Arrays.stream(type.getMethods()))
            .filter(declared -> isCallback(declared.getDeclaringClass()))
            .anyMatch(
                declared ->
                    declared.getName().equals(method.getName())
                        && Arrays.equals(declared.getParameterTypes(), method.getParameterTypes()));
  }

  /** As in {@code @Bean(initMethod = "load")}. */
  static Stream<String> methodsNamedBy(BeanDefinition definition) {
    return definition instanceof AbstractBeanDefinition bean
        ? Stream.of(bean.getInitMethodNames(), bean.getDestroyMethodNames())
            .filter(Objects::nonNull)
            .flatMap(Arrays::stream)
        : Stream.empty();
  }

  private static boolean isCallback(Class<?> type) {
    return type == InitializingBean.class
        || type == DisposableBean.class
        || Aware.class.isAssignableFrom(type) && type.getName().startsWith("org.springframework.");
  }
}
