package dev.fenceline.spring.boot;

import java.util.concurrent.atomic.AtomicInteger;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.core.PriorityOrdered;
import org.springframework.transaction.ConfigurableTransactionManager;
import org.springframework.transaction.TransactionExecution;
import org.springframework.transaction.TransactionExecutionListener;
import org.springframework.transaction.interceptor.BeanFactoryTransactionAttributeSourceAdvisor;

/** Finds the order of the transaction's advice, and notes a locked method's own commit. */
final class LockedTransactions
    implements BeanPostProcessor, PriorityOrdered, TransactionExecutionListener {
  private final AtomicInteger advisorOrder = new AtomicInteger(LOWEST_PRECEDENCE);

  /** The order of the advice of {@code @Transactional}. */
  int advisorOrder() {
    return advisorOrder.get();
  }

  @Override
  public int getOrder() {
    return LOWEST_PRECEDENCE;
  }

  @Override
  public Object postProcessAfterInitialization(Object bean, String name) {
    if (bean instanceof ConfigurableTransactionManager manager) {
      manager.addListener(this);
    } else if (bean instanceof BeanFactoryTransactionAttributeSourceAdvisor advisor) {
      // Leaves room for the lock before it.
      advisor.setOrder(Math.max(advisor.getOrder(), HIGHEST_PRECEDENCE + 1));
      advisorOrder.accumulateAndGet(advisor.getOrder(), Math::min);
    }
    return bean;
  }

  @Override
  public void afterCommit(TransactionExecution transaction, Throwable failure) {
    LockedCall call = LockedCall.innermost();
    if (failure == null
        && call != null
        && call.method.id().equals(transaction.getTransactionName())) {
      call.committed = true;
    }
  }
}
