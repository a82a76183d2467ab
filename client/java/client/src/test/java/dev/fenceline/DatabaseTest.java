package dev.fenceline;

import static org.springframework.transaction.TransactionDefinition.PROPAGATION_REQUIRED;

import dev.fenceline.testbed.GatewayTest;
import java.util.concurrent.locks.Lock;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.h2.jdbcx.JdbcConnectionPool;
import org.junit.jupiter.api.BeforeEach;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.support.JdbcTransactionManager;
import org.springframework.transaction.support.DefaultTransactionDefinition;
import org.springframework.transaction.support.TransactionTemplate;

/** Spring's JDBC transaction manager, on a database that reads only what is committed. */
abstract class DatabaseTest extends GatewayTest {
  static final LockOptions SHARED = LockOptions.shared();

  final JdbcConnectionPool pool = JdbcConnectionPool.create("jdbc:h2:mem:" + name, "", "");
  final JdbcTemplate database = new JdbcTemplate(pool);
  final JdbcTransactionManager manager = new JdbcTransactionManager(pool);

  @BeforeEach
  void fillTheStock() {
    open(pool::dispose);
    manager.addListener(new CommitGuard());
    database.execute("create table stock as select 1000 as items");
  }

  int stock() {
    return database.queryForObject("select items from stock", Integer.class);
  }

  int sell() {
    return database.update("update stock set items = ?", stock() - 1);
  }

  static void locked(Lock lock, Runnable work) {
    lock.lock();
    work.run();
    lock.unlock();
  }

  void inTransaction(ThrowingCallable work) {
    in(PROPAGATION_REQUIRED, work);
  }

  void in(int propagation, ThrowingCallable work) {
    new TransactionTemplate(manager, new DefaultTransactionDefinition(propagation))
        .executeWithoutResult(
            status -> {
              try {
                work.call();
              } catch (RuntimeException | Error e) {
                throw e;
              } catch (Throwable e) {
                throw new AssertionError(e);
              }
            });
  }
}
