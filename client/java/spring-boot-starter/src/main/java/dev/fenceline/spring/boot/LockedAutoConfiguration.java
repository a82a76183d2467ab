package dev.fenceline.spring.boot;

import dev.fenceline.CommitGuard;
import java.util.function.IntSupplier;
import org.springframework.aop.config.AopConfigUtils;
import org.springframework.beans.factory.config.BeanDefinition;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.beans.factory.support.BeanDefinitionRegistry;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingClass;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.context.annotation.ImportBeanDefinitionRegistrar;
import org.springframework.context.annotation.Role;
import org.springframework.core.Ordered;
import org.springframework.core.env.Environment;
import org.springframework.core.type.AnnotationMetadata;
import org.springframework.transaction.TransactionManager;

/** Makes {@link Locked} work, with plain Spring AOP. No property turns it off. */
@AutoConfiguration
@Import(LockedAutoConfiguration.Proxies.class)
public final class LockedAutoConfiguration {
  private LockedAutoConfiguration() {}

  @Bean
  @Role(BeanDefinition.ROLE_INFRASTRUCTURE)
  static LockedBeans fencelineLockedBeans(
      ConfigurableListableBeanFactory beans, Environment environment) {
    return new LockedBeans(beans, environment);
  }

  private static LockedAdvisor advisor(
      ConfigurableListableBeanFactory beans, IntSupplier transactionOrder) {
    LockedBeans locked = beans.getBean(LockedBeans.class);
    return new LockedAdvisor(
        locked.methods,
        new LockedInterceptor(locked.methods, beans, locked.client),
        transactionOrder);
  }

  @Configuration(proxyBeanMethods = false)
  @ConditionalOnClass(TransactionManager.class)
  static class WithTransactions {
    @Bean
    @Role(BeanDefinition.ROLE_INFRASTRUCTURE)
    static CommitGuard fencelineCommitGuard() {
      return new CommitGuard();
    }

    @Bean
    @Role(BeanDefinition.ROLE_INFRASTRUCTURE)
    static LockedTransactions fencelineLockedTransactions() {
      return new LockedTransactions();
    }

    @Bean
    @Role(BeanDefinition.ROLE_INFRASTRUCTURE)
    static LockedAdvisor fencelineLockedAdvisor(
        ConfigurableListableBeanFactory beans, LockedTransactions transactions) {
      return advisor(beans, transactions::advisorOrder);
    }
  }

  @Configuration(proxyBeanMethods = false)
  @ConditionalOnMissingClass("org.springframework.transaction.TransactionManager")
  static class WithoutTransactions {
    @Bean
    @Role(BeanDefinition.ROLE_INFRASTRUCTURE)
    static LockedAdvisor fencelineLockedAdvisor(ConfigurableListableBeanFactory beans) {
      return advisor(beans, () -> Ordered.LOWEST_PRECEDENCE);
    }
  }

  /** Boot leaves the proxy creator out under some spring.aop properties. */
  static class Proxies implements ImportBeanDefinitionRegistrar {
    @Override
    public void registerBeanDefinitions(AnnotationMetadata from, BeanDefinitionRegistry registry) {
      AopConfigUtils.registerAutoProxyCreatorIfNecessary(registry);
    }
  }
}
