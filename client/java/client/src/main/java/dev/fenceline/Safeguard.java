package dev.fenceline;

/** The rules that keep the work under a lock safe. All are on, unless you go without one. */
public enum Safeguard {
  /** A lock that is taken or released in a Spring transaction lasts until that completes. */
  OUTLAST_TRANSACTION,
  /** A lost lease rolls back the Spring transaction that runs under it. */
  COMMIT_GUARD,
  /** Taking a lock reads again the entities that Hibernate had loaded for this thread. */
  FRESH_ENTITIES,
  /** A thread that holds the name already shares its lease. */
  REENTRY,
  /** A wait that looks like a deadlock ends after 2 s, with {@code BUSY} even in a tryLock. */
  DEADLOCK_CHECK
}
