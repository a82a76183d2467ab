package dev.fenceline;

import jakarta.persistence.PersistenceException;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Savepoint;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BooleanSupplier;
import org.hibernate.CacheMode;
import org.hibernate.FlushMode;
import org.hibernate.Session;
import org.hibernate.dialect.MySQLDialect;
import org.hibernate.engine.spi.PersistenceContext;
import org.hibernate.engine.spi.SessionImplementor;
import org.hibernate.resource.transaction.spi.TransactionStatus;
import org.springframework.orm.jpa.EntityManagerHolder;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/**
 * Reads again, under a new lock, the entities that Hibernate has loaded for this thread. Otherwise
 * a query under the lock would return them as they were before it.
 *
 * <p>Hibernate's own refresh won't do. It cascades to entities with unsaved changes, detaches
 * collections that the caller is using, and makes a query for each entity. So this loads a twin of
 * each, in a short session on the same connection, and copies what differs.
 */
final class FreshEntities {
  /** How many twins' collections one query loads. */
  private static final int COLLECTIONS_PER_QUERY = 200;

  private FreshEntities() {}

  /**
   * Returns the entities that could not be made fresh, and so must not be changed again.
   *
   * @param underOtherLock whether unsaved changes may have been made under a lock
   */
  static List<ChangedEntity> refresh(BooleanSupplier underOtherLock) {
    List<ChangedEntity> changed = new ArrayList<>();
    for (SessionImplementor session : sessions()) {
      Map<String, List<LoadedEntity>> byType = candidatesIn(session);
      if (!byType.isEmpty()) {
        boolean isUnderLock = underOtherLock.getAsBoolean();
        session.doWork(
            connection -> {
              Savepoint before =
                  keepsFirstSnapshot(session, connection) ? connection.setSavepoint() : null;
              try (Session twins = openBeside(session, connection)) {
                byType.values().forEach(each -> changed.addAll(refresh(each, twins, isUnderLock)));
              }
              if (before != null) {
                connection.rollback(before);
              }
            });
      }
    }
    return changed;
  }

  /** With open-in-view, a session keeps its connection from its first query to the response. */
  static boolean hasConnection() {
    return sessions().stream()
        .anyMatch(
            session -> session.getJdbcCoordinator().getLogicalConnection().isPhysicallyConnected());
  }

  /** Whether the commit would write the thread's changed entities. */
  static boolean flushAtCommit() {
    List<SessionImplementor> sessions = sessions();
    return !sessions.isEmpty()
        && sessions.stream().allMatch(each -> each.getHibernateFlushMode() != FlushMode.MANUAL);
  }

  /** Those of the thread's transaction, or of its request. A suspended transaction's are not. */
  static List<SessionImplementor> sessions() {
    List<SessionImplementor> sessions = new ArrayList<>();
    for (Object resource : TransactionSynchronizationManager.getResourceMap().values()) {
      if (resource instanceof EntityManagerHolder holder) {
        try {
          SessionImplementor session = holder.getEntityManager().unwrap(SessionImplementor.class);
          if (!sessions.contains(session)) {
            sessions.add(session);
          }
        } catch (PersistenceException | IllegalStateException notAnOpenHibernateSession) {
          continue;
        }
      }
    }
    return sessions;
  }

  private static List<ChangedEntity> refresh(
      List<LoadedEntity> ofOneType, Session twins, boolean isUnderLock) {
    List<ChangedEntity> changed = new ArrayList<>();
    Iterator<?> rows = load(twins, ofOneType).iterator();
    for (LoadedEntity entity : ofOneType) {
      Object twin = rows.next();
      if (entity.isVersioned()) {
        if (twin != null) {
          entity.refreshCollectionsFrom(twin);
        }
      } else if (entity.isChanged()) {
        ChangedEntity.ifAtRisk(entity, twin, isUnderLock).ifPresent(changed::add);
      } else if (twin == null) {
        entity.detach();
        changed.add(ChangedEntity.deleted(entity));
      } else {
        entity.refreshFrom(twin);
      }
    }
    return changed;
  }

  private static Map<String, List<LoadedEntity>> candidatesIn(SessionImplementor session) {
    Map<String, List<LoadedEntity>> byType = new LinkedHashMap<>();
    PersistenceContext context = session.getPersistenceContext();
    // An entity's listener may take a lock while Hibernate is at work.
    if (!context.isFlushing() && context.isLoadFinished() && !hasFailed(session)) {
      for (var each : context.reentrantSafeEntityEntries()) {
        LoadedEntity entity = new LoadedEntity(session, each.getKey(), each.getValue());
        if (entity.mayBeStale()) {
          byType.computeIfAbsent(entity.typeName(), type -> new ArrayList<>()).add(entity);
        }
      }
    }
    return byType;
  }

  /** It can't commit, and PostgreSQL would refuse the query. */
  private static boolean hasFailed(SessionImplementor session) {
    return session.getTransactionCoordinator().getTransactionDriverControl().getStatus()
        == TransactionStatus.MARKED_ROLLBACK;
  }

  /**
   * A MySQL or MariaDB transaction goes on seeing the rows as they were at its first read. If that
   * read were ours, reads under its next lock would be stale. A rollback to a savepoint from before
   * the first read drops the snapshot. After the first read, it changes nothing.
   */
  private static boolean keepsFirstSnapshot(SessionImplementor session, Connection connection)
      throws SQLException {
    return session.getJdbcServices().getDialect() instanceof MySQLDialect
        && !connection.getAutoCommit();
  }

  private static Session openBeside(SessionImplementor session, Connection connection) {
    Session twins = session.sessionWithOptions().connection(connection).openSession();
    twins.setCacheMode(CacheMode.IGNORE);
    twins.setHibernateFlushMode(FlushMode.MANUAL);
    twins.setFetchBatchSize(COLLECTIONS_PER_QUERY);
    return twins;
  }

  /** In the same order, with null for a row that is gone. Hibernate caches the query for one id. */
  private static List<?> load(Session twins, List<LoadedEntity> entities) {
    String type = entities.get(0).typeName();
    List<Object> ids = entities.stream().map(entity -> entity.entry().getId()).toList();
    return ids.size() == 1
        ? Collections.singletonList(twins.byId(type).load(ids.get(0)))
        : twins.byMultipleIds(type).multiLoad(ids);
  }
}
