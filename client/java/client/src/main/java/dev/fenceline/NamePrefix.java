package dev.fenceline;

import dev.fenceline.v1.Answer;
import dev.fenceline.v1.LockInfo;
import dev.fenceline.v1.Operation;
import java.util.function.Consumer;

/**
 * Puts an application's prefix on each name that goes to a gateway, and takes it off each that
 * comes back. The rest of the client sees only the application's own names.
 */
record NamePrefix(String text) {
  static final NamePrefix NONE = new NamePrefix("");

  /** Returns a copy, since a call may send one request many times. */
  Operation.Builder addTo(Operation.Builder request) {
    if (text.isEmpty()) {
      return request;
    }
    Operation.Builder to = request.clone();
    switch (request.getRequestCase()) {
      case ACQUIRE -> to.getAcquireBuilder().setName(before(request.getAcquire().getName()));
      case RENEW -> to.getRenewBuilder().setName(before(request.getRenew().getName()));
      case RELEASE -> to.getReleaseBuilder().setName(before(request.getRelease().getName()));
      case INSPECT -> to.getInspectBuilder().setName(before(request.getInspect().getName()));
      case WATCH -> to.getWatchBuilder().setName(before(request.getWatch().getName()));
      case FORCE_RELEASE ->
          to.getForceReleaseBuilder().setName(before(request.getForceRelease().getName()));
      case LIST_LOCKS ->
          to.getListLocksBuilder().setPrefix(before(request.getListLocks().getPrefix()));
      case TOP -> to.getTopBuilder().setPrefix(before(request.getTop().getPrefix()));
      default -> throw new IllegalStateException("no prefix for " + request.getRequestCase());
    }
    return to;
  }

  Answer removeFrom(Answer answer) {
    if (text.isEmpty()) {
      return answer;
    }
    Answer.Builder to = answer.toBuilder();
    Consumer<LockInfo.Builder> rename = lock -> lock.setName(after(lock.getName()));
    switch (answer.getResponseCase()) {
      case INSPECT -> rename.accept(to.getInspectBuilder().getLockBuilder());
      case WATCH -> rename.accept(to.getWatchBuilder().getLockBuilder());
      case LIST_LOCKS -> to.getListLocksBuilder().getLocksBuilderList().forEach(rename);
      case TOP ->
          to.getTopBuilder()
              .getLocksBuilderList()
              .forEach(lock -> lock.setName(after(lock.getName())));
      default -> {
        return answer;
      }
    }
    return to.build();
  }

  /** Throws {@link IllegalArgumentException} if the two are too long together. */
  String before(String name) {
    return text.isEmpty()
        ? name
        : Limits.text("a name with the client's prefix", text + name, 1, Limits.MAX_NAME_BYTES);
  }

  private String after(String name) {
    return name.substring(text.length());
  }
}
