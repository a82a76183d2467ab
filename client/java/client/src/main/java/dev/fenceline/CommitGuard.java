package dev.fenceline;

import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.core.PriorityOrdered;
import org.springframework.transaction.ConfigurableTransactionManager;
import org.springframework.transaction.TransactionExecution;
import org.springframework.transaction.TransactionExecutionListener;
import org.springframework.transaction.TransactionStatus;

/**
 * Rolls back a transaction that began under a lock, if that lock's lease is lost. As a bean, it
 * listens to every transaction manager. The Spring Boot starter has that bean. It needs Spring 6.1.
 */
public final class CommitGuard
    implements TransactionExecutionListener, BeanPostProcessor, PriorityOrdered {
  public CommitGuard() {
    Job.IS_NEEDED.set(true);
  }

  @Override
  public int getOrder() {
    return LOWEST_PRECEDENCE;
  }

  @Override
  public Object postProcessAfterInitialization(Object bean, String name) {
    if (bean instanceof ConfigurableTransactionManager manager
        && manager.getTransactionExecutionListeners().stream()
            .noneMatch(CommitGuard.class::isInstance)) {
      manager.addListener(this);
    }
    return bean;
  }

  @Override
  public void afterBegin(TransactionExecution transaction, Throwable failure) {
    if (failure == null && transaction.isNewTransaction() && SpringTransaction.isActive()) {
      Holds holds = Holds.ofThread();
      holds.guardsOfNewTransaction().forEach(lease -> SpringTransaction.current().guard(lease));
      holds.all().stream()
          .filter(hold -> !hold.isLeftOver)
          .forEach(hold -> hold.lease.watchEntities());
    }
  }

  /** Runs last, after synchronizations that may have been slow. An exception rolls back. */
  @Override
  public void beforeCommit(TransactionExecution transaction) {
    if (!SpringTransaction.isActive()) {
      // A manager without synchronization, as for Kafka or JMS.
      Holds.ofThread().guardsOfNewTransaction().forEach(lease -> lease.grant.checkNotLost());
      return;
    }
    SpringTransaction locks = SpringTransaction.find();
    if (locks != null && locks.isGuarded() && transaction.isNewTransaction()) {
      // Hibernate would write only after this check, and a write can wait long for its row.
      if (Libraries.HIBERNATE
          && !transaction.isReadOnly()
          && FreshEntities.flushAtCommit()
          && transaction instanceof TransactionStatus status) {
        status.flush();
      }
      locks.checkGuards();
    }
  }
}
