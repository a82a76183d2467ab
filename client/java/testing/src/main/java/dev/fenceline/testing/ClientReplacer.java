package dev.fenceline.testing;

import dev.fenceline.ClientBuilder;
import dev.fenceline.LockClient;
import dev.fenceline.LockListener;
import dev.fenceline.spring.boot.FencelineProperties;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.beans.factory.DisposableBean;
import org.springframework.beans.factory.config.BeanDefinition;
import org.springframework.beans.factory.config.BeanFactoryPostProcessor;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.beans.factory.support.BeanDefinitionRegistry;
import org.springframework.beans.factory.support.RootBeanDefinition;

/**
 * Replaces the definition of each client, so that none of its credentials are needed. Like the real
 * client, a fake closes after every ordinary bean: Spring destroys factory post-processors last.
 */
final class ClientReplacer implements BeanFactoryPostProcessor, DisposableBean {
  private final List<FakeLockClient> fakes = new CopyOnWriteArrayList<>();

  @Override
  public void postProcessBeanFactory(ConfigurableListableBeanFactory beans) {
    BeanDefinitionRegistry registry = (BeanDefinitionRegistry) beans;
    for (String name : beans.getBeanNamesForType(LockClient.class, true, false)) {
      BeanDefinition real = beans.getMergedBeanDefinition(name);
      RootBeanDefinition fake = new RootBeanDefinition(FakeLockClient.class, () -> fakeFor(beans));
      fake.setPrimary(real.isPrimary());
      fake.setQualifiedElement(((RootBeanDefinition) real).getResolvedFactoryMethod());
      fake.setDestroyMethodName("");
      registry.removeBeanDefinition(name);
      registry.registerBeanDefinition(name, fake);
    }
  }

  @Override
  public void destroy() {
    fakes.forEach(FakeLockClient::close);
  }

  private FakeLockClient fakeFor(BeanFactory beans) {
    ClientBuilder settings = LockClient.builder();
    beans.getBean(FencelineProperties.class).setLocking(settings);
    beans.getBeanProvider(LockListener.class).orderedStream().forEach(settings::listener);
    FakeLockClient fake = new FakeLockClient(settings);
    fakes.add(fake);
    return fake;
  }
}
