package dev.fenceline;

import static org.hibernate.bytecode.enhance.spi.LazyPropertyInitializer.UNFETCHED_PROPERTY;

import java.sql.Blob;
import java.sql.Clob;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.hibernate.Hibernate;
import org.hibernate.LockMode;
import org.hibernate.collection.spi.PersistentCollection;
import org.hibernate.engine.spi.CollectionEntry;
import org.hibernate.engine.spi.EntityEntry;
import org.hibernate.engine.spi.SessionFactoryImplementor;
import org.hibernate.engine.spi.SessionImplementor;
import org.hibernate.engine.spi.Status;
import org.hibernate.event.internal.EvictVisitor;
import org.hibernate.event.spi.EventType;
import org.hibernate.event.spi.PostLoadEvent;
import org.hibernate.event.spi.PostLoadEventListener;
import org.hibernate.persister.collection.CollectionPersister;
import org.hibernate.persister.entity.EntityPersister;
import org.hibernate.sql.results.internal.ResultsHelper;
import org.hibernate.type.BasicType;
import org.hibernate.type.CollectionType;
import org.hibernate.type.Type;

/** An entity in a Hibernate session. A property is known by its index. */
record LoadedEntity(SessionImplementor session, Object entity, EntityEntry entry) {
  /** A row that this transaction has written is locked, so nobody else has changed it since. */
  boolean mayBeStale() {
    return (entry.getStatus() == Status.MANAGED || entry.getStatus() == Status.READ_ONLY)
        && entry.isExistsInDatabase()
        && entry.getLockMode() != LockMode.WRITE
        && persister().isMutable()
        && Hibernate.isInitialized(entity)
        && (!isVersioned() || hasUnversionedCollection());
  }

  /**
   * A version makes a stale write fail by itself, and the caller may rely on the one that it read.
   */
  boolean isVersioned() {
    return persister().isVersioned();
  }

  String typeName() {
    return persister().getEntityName();
  }

  /** Whether a flush would write it. */
  boolean isChanged() {
    return changes().stream().anyMatch(i -> persister().getPropertyUpdateability()[i]);
  }

  Object[] values() {
    return valuesOf(entity);
  }

  Object[] valuesOf(Object twin) {
    return persister().getValues(Hibernate.unproxy(twin));
  }

  /** A copy that later changes to the entity don't reach. */
  Object[] snapshot() {
    Object[] values = values();
    for (int i = 0; i < values.length; i++) {
      values[i] = isComparable(i, values[i]) ? copy(i, values[i]) : values[i];
    }
    return values;
  }

  /** The properties that differ, collections aside. */
  List<Integer> differences(Object[] these, Object[] those) {
    return IntStream.range(0, these.length)
        .filter(i -> these[i] != those[i] && isComparable(i, these[i]) && isComparable(i, those[i]))
        .filter(i -> !isSame(i, these[i], those[i]))
        .boxed()
        .toList();
  }

  /** As {@code evict} does, but with no cascade to entities whose rows are still there. */
  void detach() {
    new EvictVisitor(session.asEventSource(), entity).process(entity, persister());
    session.getPersistenceContext().removeEntityHolder(entry.getEntityKey());
    session.getPersistenceContext().removeEntry(entity);
  }

  /** Takes its twin's values, and stays clean. */
  void refreshFrom(Object twin) {
    Object[] values = values();
    Object[] fresh = valuesOf(twin);
    Object[] loaded = entry.getLoadedState();
    List<Integer> stale = new ArrayList<>(differences(values, fresh));
    stale.removeAll(changes());
    for (int i : stale) {
      Object value = type(i).replace(fresh[i], values[i], session, entity, new IdentityHashMap<>());
      persister().setValue(entity, i, value);
      if (loaded != null) {
        loaded[i] = copy(i, value);
      }
    }
    refreshCollectionsFrom(twin);
    if (!stale.isEmpty()) {
      runPostLoad();
    }
  }

  /** Leaves those that a version covers. */
  void refreshCollectionsFrom(Object twin) {
    Object[] values = values();
    Object[] fresh = valuesOf(twin);
    for (int i = 0; i < values.length; i++) {
      if (type(i) instanceof CollectionType type
          && !isCoveredByVersion(i)
          && values[i] instanceof PersistentCollection<?> collection
          && fresh[i] instanceof PersistentCollection<?> twins) {
        refresh(type, collection, twins);
      }
    }
  }

  /** A new row on the other side of a {@code mappedBy} changes no version. */
  private boolean isCoveredByVersion(int i) {
    return isVersioned() && persister().getPropertyVersionability()[i];
  }

  private boolean hasUnversionedCollection() {
    Object[] values = values();
    return IntStream.range(0, values.length)
        .filter(i -> !isCoveredByVersion(i))
        .anyMatch(i -> values[i] instanceof PersistentCollection<?> each && each.wasInitialized());
  }

  /** A read-only entity has no loaded state. */
  private List<Integer> changes() {
    Object[] loaded = entry.getLoadedState();
    return loaded == null ? List.of() : differences(loaded, values());
  }

  /** Its callbacks may derive other fields from those that have changed. */
  private void runPostLoad() {
    PostLoadEvent event = new PostLoadEvent(session.asEventSource());
    event.setEntity(entity).setId(entry.getId()).setPersister(persister());
    factory()
        .getEventEngine()
        .getListenerRegistry()
        .getEventListenerGroup(EventType.POST_LOAD)
        .fireEventOnEachListener(event, PostLoadEventListener::onPostLoad);
  }

  /** In place, since the caller may have a reference to it. */
  private void refresh(
      CollectionType type, PersistentCollection<?> collection, PersistentCollection<?> fresh) {
    CollectionEntry its = session.getPersistenceContext().getCollectionEntry(collection);
    CollectionPersister role = its == null ? null : its.getLoadedPersister();
    if (role == null
        || !collection.wasInitialized()
        || collection.isDirty()
        || role.isAffectedByEnabledFilters(session)
        || its.getSnapshot() != null && !collection.equalsSnapshot(role)
        || contents(role, collection).equals(contents(role, fresh))) {
      return;
    }
    Object elements =
        fresh instanceof Map<?, ?> map
            ? new LinkedHashMap<>(map)
            : new ArrayList<>((Collection<?>) fresh);
    type.replaceElements(elements, collection, entity, new IdentityHashMap<>(), session);
    ResultsHelper.finalizeCollectionLoading(
        session.getPersistenceContext(), role, collection, its.getLoadedKey(), false);
    collection.clearDirty();
  }

  /** Equal for two collections of the same rows, even in different sessions. */
  private Object contents(CollectionPersister role, Object collection) {
    Function<Object, Value> element = each -> new Value(role.getElementType(), each, factory());
    if (collection instanceof Map<?, ?> map) {
      Map<Value, Value> entries = new HashMap<>();
      map.forEach(
          (key, value) ->
              entries.put(new Value(role.getIndexType(), key, factory()), element.apply(value)));
      return entries;
    }
    List<Value> elements = ((Collection<?>) collection).stream().map(element).toList();
    return role.hasIndex()
        ? elements
        : elements.stream().collect(Collectors.groupingBy(each -> each, Collectors.counting()));
  }

  /** A converted value may have no equals method, so what would be stored decides. */
  private boolean isSame(int i, Object one, Object other) {
    return new Value(type(i), one, factory()).is(other)
        || one != null
            && other != null
            && type(i) instanceof BasicType<?> type
            && type.getValueConverter() != null
            && Objects.deepEquals(
                type.convertToRelationalValue(one), type.convertToRelationalValue(other));
  }

  /** Some values differ even from their own copies. */
  private boolean isComparable(int i, Object value) {
    return !type(i).isCollectionType()
        && value != UNFETCHED_PROPERTY
        && !(value instanceof Blob || value instanceof Clob)
        && (!type(i).isMutable() || isSame(i, value, copy(i, value)));
  }

  private Object copy(int i, Object value) {
    return type(i).deepCopy(value, factory());
  }

  private Type type(int i) {
    return persister().getPropertyTypes()[i];
  }

  private EntityPersister persister() {
    return entry.getPersister();
  }

  private SessionFactoryImplementor factory() {
    return persister().getFactory();
  }

  /** Compared as Hibernate compares it: an entity by its id. */
  private record Value(Type type, Object value, SessionFactoryImplementor factory) {
    boolean is(Object other) {
      return value == other
          || value != null && other != null && type.isEqual(value, other, factory);
    }

    @Override
    public boolean equals(Object other) {
      return other instanceof Value that && is(that.value);
    }

    @Override
    public int hashCode() {
      return value == null ? 0 : type.getHashCode(value, factory);
    }
  }
}
