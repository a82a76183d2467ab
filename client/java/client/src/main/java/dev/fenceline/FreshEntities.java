package dev.fenceline;

import jakarta.persistence.PersistenceException;
import java.sql.Connection;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BooleanSupplier;
import org.hibernate.CacheMode;
import org.hibernate.FlushMode;
import org.hibernate.Session;
import org.hibernate.engine.spi.PersistenceContext;
import org.hibernate.engine.spi.SessionImplementor;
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
  private FreshEntities() {}

  /**
   * Returns the entities that it left alone because they have unsaved changes.
   *
   * @param underOtherLock whether those changes may have been made under a lock
   */
  static List<ChangedEntity> refresh(BooleanSupplier underOtherLock) {
    List<ChangedEntity> changed = new ArrayList<>();
    for (SessionImplementor session : sessions()) {
      Map<String, List<LoadedEntity>> byType = candidatesIn(session);
      if (!byType.isEmpty()) {
        session.doWork(
            connection -> {
              try (Session twins = openBeside(session, connection)) {
                byType.forEach(
                    (type, entities) -> {
                      List<?> rows = load(twins, type, entities);
                      for (int i = 0; i < entities.size(); i++) {
                        LoadedEntity entity = entities.get(i);
                        if (entity.isChanged()) {
                          changed.add(
                              new ChangedEntity(
                                  entity, rows.get(i), underOtherLock.getAsBoolean()));
                        } else {
                          entity.refreshFrom(rows.get(i));
                        }
                      }
                    });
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

  private static Map<String, List<LoadedEntity>> candidatesIn(SessionImplementor session) {
    Map<String, List<LoadedEntity>> byType = new LinkedHashMap<>();
    PersistenceContext context = session.getPersistenceContext();
    // An entity's listener may take a lock while Hibernate is at work.
    if (!context.isFlushing() && context.isLoadFinished()) {
      for (var each : context.reentrantSafeEntityEntries()) {
        LoadedEntity entity = new LoadedEntity(session, each.getKey(), each.getValue());
        if (entity.mayBeStale()) {
          byType.computeIfAbsent(entity.typeName(), type -> new ArrayList<>()).add(entity);
        }
      }
    }
    return byType;
  }

  private static Session openBeside(SessionImplementor session, Connection connection) {
    Session twins = session.sessionWithOptions().connection(connection).openSession();
    twins.setCacheMode(CacheMode.IGNORE);
    twins.setHibernateFlushMode(FlushMode.MANUAL);
    return twins;
  }

  /** In the same order, with null for a row that is gone. Hibernate caches the query for one id. */
  private static List<?> load(Session twins, String type, List<LoadedEntity> entities) {
    List<Object> ids = entities.stream().map(entity -> entity.entry().getId()).toList();
    return ids.size() == 1
        ? Collections.singletonList(twins.byId(type).load(ids.get(0)))
        : twins.byMultipleIds(type).multiLoad(ids);
  }
}
