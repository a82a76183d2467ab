package dev.fenceline;

import java.util.List;
import java.util.stream.Collectors;

/**
 * An entity that had unsaved changes when a lock was taken, and so could not be read again. Saving
 * it as it is does no harm. A further change under the lock would build on old values.
 */
final class ChangedEntity {
  private final LoadedEntity entity;
  private final boolean wasChangedUnderLock;
  private final Object[] loadedState;
  private final Object[] valuesAtLock;

  /** The properties that somebody else has changed since it was loaded. */
  private final List<Integer> stale;

  /** A twin of null means that its row is gone, so that Hibernate will fail to save it. */
  ChangedEntity(LoadedEntity entity, Object twin, boolean wasChangedUnderLock) {
    this.entity = entity;
    this.wasChangedUnderLock = wasChangedUnderLock;
    loadedState = entity.entry().getLoadedState();
    valuesAtLock = entity.snapshot();
    stale = twin == null ? List.of() : entity.differences(loadedState, entity.valuesOf(twin));
  }

  /** Throws if one was changed again. The rollback detaches it, so it is refused only once. */
  static void check(List<ChangedEntity> entities, List<String> lockNames) {
    var sessions = FreshEntities.sessions();
    for (ChangedEntity each : entities) {
      if (sessions.contains(each.entity.session()) && each.buildsOnOldValues()) {
        entities.remove(each);
        throw new IllegalStateException(
            "the entity "
                + each.entity.typeName()
                + " was changed before the lock on "
                + lockNames.stream().map(Text::quoted).collect(Collectors.joining(", "))
                + " was taken, and again under it, so it may hold stale values: take the lock"
                + " before the first change, or give the entity a @Version");
      }
    }
  }

  private boolean buildsOnOldValues() {
    List<Integer> changed = entity.differences(valuesAtLock, entity.values());
    if (wasChangedUnderLock) {
      return changed.stream().anyMatch(stale::contains);
    }
    // A flush makes changes of its own, such as to a time stamp, and replaces the loaded state.
    boolean wasFlushed = entity.entry().getLoadedState() != loadedState;
    return !changed.isEmpty() && !(wasFlushed && stale.isEmpty());
  }
}
