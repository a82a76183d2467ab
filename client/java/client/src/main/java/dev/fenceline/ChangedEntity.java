package dev.fenceline;

import java.util.List;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.stream.Collectors;

/**
 * An entity that could not be made fresh when a lock was taken, usually because it had unsaved
 * changes. It may be saved as it is, but a further change would build on old values.
 */
final class ChangedEntity {
  private static final String CHANGED =
      "the entity %s was changed before the lock on %s was taken, and again under it, so it may"
          + " hold stale values: take the lock before the first change, or give it a @Version";
  private static final String DELETED =
      "the entity %s was changed under the lock on %s, but its row had been deleted before that";

  private final LoadedEntity entity;
  private final Object[] valuesAtLock;
  private final String refusal;

  /** Judges the properties that have changed under the lock. */
  private final Predicate<List<Integer>> isUnsafe;

  private ChangedEntity(LoadedEntity entity, String refusal, Predicate<List<Integer>> isUnsafe) {
    this.entity = entity;
    this.refusal = refusal;
    this.isUnsafe = isUnsafe;
    valuesAtLock = entity.snapshot();
  }

  /** A twin of null means that the row is gone, so that Hibernate itself will fail to save it. */
  static Optional<ChangedEntity> ifAtRisk(
      LoadedEntity entity, Object twin, boolean wasChangedUnderLock) {
    Object[] loaded = entity.entry().getLoadedState();
    List<Integer> stale =
        twin == null ? List.of() : entity.differences(loaded, entity.valuesOf(twin));
    if (wasChangedUnderLock) {
      return stale.isEmpty()
          ? Optional.empty()
          : Optional.of(
              new ChangedEntity(
                  entity, CHANGED, again -> again.stream().anyMatch(stale::contains)));
    }
    // A flush makes changes of its own, such as to a time stamp. It replaces the loaded state.
    return Optional.of(
        new ChangedEntity(
            entity,
            CHANGED,
            again -> !stale.isEmpty() || entity.entry().getLoadedState() == loaded));
  }

  /** It is detached, so a change to it would be dropped in silence. */
  static ChangedEntity deleted(LoadedEntity entity) {
    return new ChangedEntity(entity, DELETED, again -> true);
  }

  /** Throws if one was changed again. The rollback detaches it, so it is refused only once. */
  static void check(List<ChangedEntity> entities, List<String> lockNames) {
    var sessions = FreshEntities.sessions();
    for (ChangedEntity each : entities) {
      if (sessions.contains(each.entity.session()) && each.buildsOnOldValues()) {
        entities.remove(each);
        String locks = lockNames.stream().map(Text::quoted).collect(Collectors.joining(", "));
        throw new IllegalStateException(each.refusal.formatted(each.entity.typeName(), locks));
      }
    }
  }

  private boolean buildsOnOldValues() {
    List<Integer> changed = entity.differences(valuesAtLock, entity.values());
    return !changed.isEmpty() && isUnsafe.test(changed);
  }
}
