package dev.fenceline.testing;

import dev.fenceline.testing.InMemoryLease.State;
import dev.fenceline.v1.AcquireRequest;
import dev.fenceline.v1.Answer;
import dev.fenceline.v1.ForceReleaseRequest;
import dev.fenceline.v1.ForceReleaseResponse;
import dev.fenceline.v1.LockActivity;
import dev.fenceline.v1.LockInfo;
import dev.fenceline.v1.ReleaseRequest;
import dev.fenceline.v1.ReleaseResponse;
import dev.fenceline.v1.RenewRequest;
import dev.fenceline.v1.RenewResponse;
import dev.fenceline.v1.Waiter;
import dev.fenceline.v1.WatchRequest;
import dev.fenceline.v1.WatchResponse;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;

/** One name's holders, queue and watchers, under the gateway's rules. */
final class InMemoryLock {
  private static final int WAITERS_SHOWN = 20;

  /** As large as real ones, and above those of earlier runs, which a test database may remember. */
  private static final AtomicLong FENCING_TOKENS =
      new AtomicLong(System.currentTimeMillis() * 1_000);

  private record Place(AcquireRequest request, long since, CompletableFuture<Answer> answer) {
    long deadline() {
      return since + request.getWaitMs() + 1;
    }
  }

  private record Watcher(
      String version, int mostHolders, long deadline, CompletableFuture<Answer> answer) {}

  private final String name;

  /** By lease token, in the order of their grants. */
  private final Map<String, InMemoryLease> leases = new LinkedHashMap<>();

  private final Deque<Place> queue = new ArrayDeque<>();
  private final List<Watcher> watchers = new ArrayList<>();

  /** Counts the waits and holds that have ended. */
  private final LockActivity.Builder past = LockActivity.newBuilder();

  private CompletableFuture<Void> timer = new CompletableFuture<>();

  /** The time of the latest {@link #settle}, in milliseconds. */
  private long now;

  InMemoryLock(String name) {
    this.name = name;
  }

  synchronized CompletableFuture<Answer> acquire(AcquireRequest request) {
    settle();
    InMemoryLease own = leases.get(request.getLeaseToken());
    CompletableFuture<Answer> answer = new CompletableFuture<>();
    if (own != null && own.request.getReplaces() == request.getReplaces()) {
      answer.complete(own.grant(now, now));
    } else if (request.getReplaces() != 0) {
      answer.complete(swap(own, request));
    } else if (queue.isEmpty() && admits(request, null)) {
      answer.complete(add(request, now).grant(now, now));
    } else if (request.getWaitMs() == 0
        || request.getMaxWaiters() > 0 && queue.size() >= request.getMaxWaiters()) {
      throw busy();
    } else {
      queue.add(new Place(request, now, answer));
      settleIfCancelled(answer);
    }
    settle();
    return answer;
  }

  synchronized RenewResponse renew(RenewRequest request) {
    settle();
    InMemoryLease lease = leases.get(request.getLeaseToken());
    if (lease == null) {
      throw Refusal.lost();
    }
    return RenewResponse.newBuilder()
        .setFencingToken(lease.fencingToken)
        .setTtlMs(lease.extend(now, request.getTtlMs()))
        .build();
  }

  synchronized ReleaseResponse release(ReleaseRequest request) {
    settle();
    InMemoryLease lease = leases.get(request.getLeaseToken());
    boolean releases =
        lease != null
            && lease.state != State.COOLDOWN
            && (request.getFencingToken() == 0 || request.getFencingToken() == lease.fencingToken);
    if (releases) {
      long end = now + request.getCooldownMs();
      lease.deadline = lease.state == State.REVOKED ? Math.min(lease.deadline, end) : end;
      lease.state = State.COOLDOWN;
      settle();
    }
    return ReleaseResponse.newBuilder().setReleased(releases).build();
  }

  synchronized ForceReleaseResponse revoke(ForceReleaseRequest request) {
    if (request.getFencingToken() < 1) {
      throw Refusal.invalid("fencing_token must be 1 or more");
    }
    settle();
    ForceReleaseResponse.Builder response = ForceReleaseResponse.newBuilder();
    for (InMemoryLease lease : leases.values()) {
      if (lease.fencingToken == request.getFencingToken()) {
        lease.state = lease.state == State.HELD ? State.REVOKED : lease.state;
        lease.deadline = request.getImmediate() ? now : lease.deadline;
        int remainingMs = Math.max(0, lease.remainingMs(now));
        response.setReleased(true).setRemainingMs(remainingMs).setLongRemainingMs(remainingMs);
      }
    }
    settle();
    return response.build();
  }

  synchronized LockInfo inspect(int mostHolders) {
    settle();
    return describe(mostHolders);
  }

  synchronized CompletableFuture<Answer> watch(WatchRequest request, int mostHolders) {
    settle();
    CompletableFuture<Answer> answer = new CompletableFuture<>();
    watchers.add(new Watcher(request.getVersion(), mostHolders, now + request.getWaitMs(), answer));
    settleIfCancelled(answer);
    settle();
    return answer;
  }

  synchronized LockActivity activity() {
    settle();
    LockActivity.Builder all = past.clone().setName(name).setWaiters(queue.size());
    queue.forEach(place -> countWait(all, place));
    leases.values().forEach(lease -> countHold(all, lease));
    return all.build();
  }

  /** The gateway's one rule: one more holder must be within its own limit and every holder's. */
  private boolean admits(AcquireRequest request, InMemoryLease replaced) {
    List<AcquireRequest> others =
        leases.values().stream()
            .filter(each -> each != replaced)
            .map(each -> each.request)
            .toList();
    return Stream.concat(Stream.of(request), others.stream())
        .allMatch(each -> others.size() < InMemoryLease.limitOf(each));
  }

  private Answer swap(InMemoryLease old, AcquireRequest request) {
    if (old == null || old.state != State.HELD || old.fencingToken != request.getReplaces()) {
      throw Refusal.lost();
    }
    if (!admits(request, old)) {
      throw busy();
    }
    leases.remove(request.getLeaseToken());
    return add(request, old.since).grant(now, now);
  }

  private InMemoryLease add(AcquireRequest request, long since) {
    InMemoryLease lease = new InMemoryLease(request, FENCING_TOKENS.incrementAndGet(), since);
    leases.put(request.getLeaseToken(), lease);
    return lease;
  }

  /** Ends what is overdue, serves the queue, tells the watchers, and sets the timer. */
  private synchronized void settle() {
    now = Math.floorDiv(System.nanoTime(), 1_000_000);
    for (InMemoryLease lease : List.copyOf(leases.values())) {
      if (lease.deadline <= now) {
        leases.remove(lease.request.getLeaseToken());
        countHold(past, lease);
      }
    }
    serveQueue();
    tellWatchers();
    timer.cancel(false);
    Stream.of(
            leases.values().stream().map(lease -> lease.deadline),
            queue.stream().map(Place::deadline),
            watchers.stream().map(Watcher::deadline))
        .flatMap(deadlines -> deadlines)
        .min(Long::compare)
        .ifPresent(this::settleAt);
  }

  private void serveQueue() {
    for (Place place : List.copyOf(queue)) {
      if (!place.answer.isDone() && place == queue.peek() && admits(place.request, null)) {
        place.answer.complete(add(place.request, now).grant(now, place.since));
      } else if (place.deadline() <= now) {
        place.answer.complete(busy().answer());
      }
      if (place.answer.isDone()) {
        queue.remove(place);
        countWait(past, place);
      }
    }
  }

  private void tellWatchers() {
    String version =
        leases.values().stream()
            .map(lease -> lease.fencingToken + (lease.state == State.HELD ? "" : " ending"))
            .toList()
            .toString();
    for (Watcher watcher : watchers) {
      if (!watcher.version.equals(version) || watcher.deadline <= now) {
        WatchResponse.Builder state =
            WatchResponse.newBuilder().setLock(describe(watcher.mostHolders)).setVersion(version);
        watcher.answer.complete(Answer.newBuilder().setWatch(state).build());
      }
    }
    watchers.removeIf(watcher -> watcher.answer.isDone());
  }

  private synchronized void settleAt(long deadline) {
    timer = new CompletableFuture<>();
    timer.thenRun(this::settle);
    timer.completeOnTimeout(null, deadline - now, TimeUnit.MILLISECONDS);
  }

  private void settleIfCancelled(CompletableFuture<Answer> answer) {
    answer.whenComplete(
        (result, cancelled) -> {
          if (cancelled != null) {
            settle();
          }
        });
  }

  private LockInfo describe(int mostHolders) {
    LockInfo.Builder lock =
        LockInfo.newBuilder().setName(name).setHolderCount(leases.size()).setWaiters(queue.size());
    for (InMemoryLease lease : leases.values().stream().limit(mostHolders).toList()) {
      lock.addHolders(lease.describe(now));
    }
    for (Place place : queue.stream().limit(WAITERS_SHOWN).toList()) {
      lock.addQueue(
          Waiter.newBuilder()
              .setOwner(place.request.getOwner())
              .setMode(place.request.getMode())
              .setWaitedMs((int) (now - place.since)));
    }
    return lock.setOldestWaitMs(queue.isEmpty() ? 0 : lock.getQueue(0).getWaitedMs()).build();
  }

  private Refusal busy() {
    past.setRefusals(past.getRefusals() + 1);
    List<String> owners = leases.values().stream().map(each -> each.request.getOwner()).toList();
    return Refusal.busy(
        "lock \"" + name + "\" is held by " + owners + "; " + queue.size() + " waiting");
  }

  private void countWait(LockActivity.Builder counts, Place place) {
    counts.setWaits(counts.getWaits() + 1).setWaitedMs(counts.getWaitedMs() + now - place.since);
  }

  private void countHold(LockActivity.Builder counts, InMemoryLease lease) {
    counts.setHeldMs(counts.getHeldMs() + now - lease.since);
  }
}
