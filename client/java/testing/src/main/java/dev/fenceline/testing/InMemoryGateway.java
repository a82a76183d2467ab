package dev.fenceline.testing;

import dev.fenceline.v1.Answer;
import dev.fenceline.v1.InspectResponse;
import dev.fenceline.v1.ListLocksResponse;
import dev.fenceline.v1.LockActivity;
import dev.fenceline.v1.Operation;
import dev.fenceline.v1.TopRequest;
import dev.fenceline.v1.TopResponse;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.function.ToLongFunction;
import java.util.stream.Stream;

/** Answers the operations that the Java client sends, as a gateway that never fails would. */
final class InMemoryGateway {
  private static final int HOLDERS_INSPECTED = 1_000;
  private static final int HOLDERS_LISTED = 10;

  private static final Comparator<LockActivity> MOST_CONTENDED =
      Comparator.<LockActivity>comparingLong(lock -> lock.getWaits() + lock.getRefusals())
          .thenComparingLong(LockActivity::getWaitedMs)
          .thenComparingLong(LockActivity::getHeldMs)
          .reversed();

  private final Map<String, InMemoryLock> locks =
      new ConcurrentSkipListMap<>(
          Comparator.comparing(
              name -> name.getBytes(StandardCharsets.UTF_8), Arrays::compareUnsigned));

  /** Cancelling the result ends a wait. */
  CompletableFuture<Answer> serve(Operation operation) {
    try {
      return switch (operation.getRequestCase()) {
        case ACQUIRE -> lock(operation.getAcquire().getName()).acquire(operation.getAcquire());
        case WATCH ->
            lock(operation.getWatch().getName()).watch(operation.getWatch(), HOLDERS_INSPECTED);
        default -> CompletableFuture.completedFuture(answerAtOnce(operation).build());
      };
    } catch (Refusal refusal) {
      return CompletableFuture.completedFuture(refusal.answer());
    }
  }

  private Answer.Builder answerAtOnce(Operation operation) {
    Answer.Builder answer = Answer.newBuilder();
    return switch (operation.getRequestCase()) {
      case PING -> answer;
      case RENEW ->
          answer.setRenew(lock(operation.getRenew().getName()).renew(operation.getRenew()));
      case RELEASE ->
          answer.setRelease(lock(operation.getRelease().getName()).release(operation.getRelease()));
      case FORCE_RELEASE ->
          answer.setForceRelease(
              lock(operation.getForceRelease().getName()).revoke(operation.getForceRelease()));
      case INSPECT ->
          answer.setInspect(
              InspectResponse.newBuilder()
                  .setLock(lock(operation.getInspect().getName()).inspect(HOLDERS_INSPECTED)));
      case LIST_LOCKS -> answer.setListLocks(list(operation.getListLocks().getPrefix()));
      case TOP -> answer.setTop(top(operation.getTop()));
      default -> throw Refusal.invalid("the fake has no " + operation.getRequestCase());
    };
  }

  private ListLocksResponse.Builder list(String prefix) {
    return ListLocksResponse.newBuilder()
        .addAllLocks(
            under(prefix)
                .map(lock -> lock.inspect(HOLDERS_LISTED).toBuilder().clearQueue().build())
                .filter(lock -> lock.getHolderCount() > 0)
                .toList());
  }

  private TopResponse.Builder top(TopRequest request) {
    List<LockActivity> all = under(request.getPrefix()).map(InMemoryLock::activity).toList();
    Stream<ToLongFunction<LockActivity>> measures =
        Stream.of(LockActivity::getWaitedMs, LockActivity::getRefusals, LockActivity::getHeldMs);
    Stream<LockActivity> leaders =
        measures.flatMap(
            measure ->
                all.stream()
                    .filter(lock -> measure.applyAsLong(lock) > 0)
                    .sorted(Comparator.comparingLong(measure).reversed())
                    .limit(request.getLimit()));
    return TopResponse.newBuilder()
        .setGateways(1)
        .addAllLocks(leaders.distinct().sorted(MOST_CONTENDED).toList());
  }

  private Stream<InMemoryLock> under(String prefix) {
    return locks.entrySet().stream()
        .filter(lock -> lock.getKey().startsWith(prefix))
        .map(Map.Entry::getValue);
  }

  private InMemoryLock lock(String name) {
    if (name.contains("\uFFFD")) {
      throw Refusal.invalid("name must be valid UTF-8 without U+FFFD");
    }
    return locks.computeIfAbsent(name, InMemoryLock::new);
  }
}
