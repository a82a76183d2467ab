package dev.fenceline;

import static dev.fenceline.Clock.MILLISECOND;
import static dev.fenceline.Clock.SECOND;

import dev.fenceline.Call.Priority;
import dev.fenceline.Call.State;
import dev.fenceline.FencelineException.Code;
import dev.fenceline.v1.Answer;
import dev.fenceline.v1.Operation;
import io.netty.channel.EventLoop;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.nio.NioEventLoopGroup;
import io.netty.util.concurrent.DefaultThreadFactory;
import java.util.ArrayDeque;
import java.util.EnumMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;

/**
 * Gets each call answered: queues it, retries it, and moves it from a gateway that fails. It all
 * happens on one thread, the loop, where no code of the user's runs.
 */
final class Transport implements Session.Owner {
  /** How often time-outs are looked at, while there are calls or leases. */
  private static final long TICK = 50 * MILLISECOND;

  /** Well within the 3 s for which a place is kept. */
  private static final long MAX_BACKOFF = 250 * MILLISECOND;

  // NioEventLoopGroup's replacement is missing from Netty 4.1. Another module's BOM can select that
  // version, if it builds against the client before shading.
  @SuppressWarnings("deprecation")
  private final EventLoopGroup group =
      new NioEventLoopGroup(1, new DefaultThreadFactory("fenceline", true));

  final EventLoop loop = group.next();
  final TaskQueue taskQueue = new TaskQueue(loop);

  /** Completes after {@link #close}, when the last release has ended. */
  final CompletableFuture<Void> stopped = new CompletableFuture<>();

  private final RunningTime time = new RunningTime(2 * TICK);

  /** The way to any gateway that works. It takes every call that no home takes. */
  private final Gateways gateways;

  private final Homes homes;
  private final NamePrefix prefix;
  private final long retryNanos;
  private final BooleanSupplier holdsLeases;
  private final Set<Call> calls = new LinkedHashSet<>();
  private final Map<Priority, Queue<Call>> queues = new EnumMap<>(Priority.class);
  private boolean flushing;
  private boolean ticking;
  private boolean closed;

  Transport(Dial dial, NamePrefix prefix, long retryNanos, BooleanSupplier holdsLeases) {
    this.prefix = prefix;
    this.retryNanos = retryNanos;
    this.holdsLeases = holdsLeases;
    gateways = new Gateways(dial, loop, time, this);
    homes = new Homes(dial, loop, time, this, Math.min(Gateways.STAGGER, retryNanos / 2));
    for (Priority priority : Priority.values()) {
      queues.put(priority, new ArrayDeque<>());
    }
  }

  /** Jitter keeps clients out of step. */
  static long backoff(int failures) {
    long most = Math.min(10 * MILLISECOND << Math.min(failures, 10), MAX_BACKOFF);
    return ThreadLocalRandom.current().nextLong(most / 2, most);
  }

  void send(Call call) {
    if (closed && !call.outlivesClose()) {
      fail(call, FencelineException.closed());
      return;
    }
    call.startedAt = time.now();
    calls.add(call);
    keepTicking();
    enqueue(call, call.priority);
  }

  /** Ends a call, unless it has ended. An attempt in flight may still take effect. */
  void fail(Call call, FencelineException error) {
    if (call.state == State.ENDED) {
      return;
    }
    Attempt attempt = call.attempt;
    end(call);
    try {
      if (attempt != null) {
        call.inDoubt = true;
        if (call.waits()) {
          attempt.session().cancel(attempt);
          flushSoon();
        }
      }
    } finally {
      call.failed(error);
    }
  }

  /** Ends every call but the releases, and stops once those have ended. */
  void close() {
    closed = true;
    keepTicking();
    FencelineException error = FencelineException.closed();
    for (Call call : List.copyOf(calls)) {
      if (!call.outlivesClose()) {
        fail(call, error);
      }
    }
    stopIfDone();
  }

  @Override
  public void accepted(Session session) {
    gateways.accepted(session);
    homes.accepted(session);
    calls.forEach(call -> call.resumeAt = 0);
    keepTicking();
    check();
  }

  @Override
  public void answered(Attempt attempt, Answer answer) {
    Call call = attempt.call();
    try {
      if (answer.getCode() == Status.OK) {
        succeeded(attempt, prefix.removeFrom(answer));
      } else if (attempt.isAwaited()) {
        FencelineException error = Status.ofAnswer(answer.getCode(), answer.getMessage());
        if (error.code() == Code.UNAVAILABLE) {
          // This gateway is stopping or lacks Redis, and another may do better.
          doubt(attempt.session(), answer.getMessage());
          error = gateways.lastFailure();
          call.inDoubt = true;
        }
        retryOrFail(attempt, error);
      }
    } catch (Throwable e) {
      end(call);
      call.failed(FencelineException.internal(e));
    }
  }

  @Override
  public void drained() {
    flush();
  }

  @Override
  public void ended(Session session, FencelineException why) {
    boolean wasOnlyHope = gateways.ended(session, why);
    homes.ended(session);
    for (Attempt attempt : session.awaited()) {
      attempt.call().inDoubt = true;
      retryOrFail(attempt, why);
    }
    if (wasOnlyHope && why.code() != Code.UNAVAILABLE) {
      // No retry mends credentials.
      List.copyOf(calls).stream()
          .filter(call -> call.attempt == null)
          .forEach(call -> fail(call, why));
    }
    keepTicking();
    flushSoon();
  }

  private void doubt(Session session, String problem) {
    gateways.doubt(session, problem);
    homes.doubt(session);
  }

  private void succeeded(Attempt attempt, Answer answer) {
    Call call = attempt.call();
    if (!attempt.isAwaited() && (!call.acceptsLate(answer) || call.state == State.ENDED)) {
      return;
    }
    String flaw = call.flawOf(answer, attempt.sentAt());
    if (flaw == null) {
      end(call);
      call.answered(answer, attempt.sentAt());
    } else if (attempt.isAwaited()) {
      call.inDoubt = true;
      retryOrFail(attempt, FencelineException.unavailable(flaw));
    }
  }

  private void retryOrFail(Attempt attempt, FencelineException error) {
    Call call = attempt.call();
    long now = time.now();
    call.attempt = null;
    // Only quick failures add up. A long wait that ends with its session starts the count again.
    call.failures = Clock.now() - attempt.sentAt() > SECOND ? 1 : call.failures + 1;
    if (now >= call.giveUpAt() || !call.retriesAfter(error, now - call.startedAt)) {
      fail(call, error);
    } else if (call.failures == 1) {
      requeue(call);
    } else {
      call.state = State.PAUSED;
      call.resumeAt = now + backoff(call.failures - 1);
    }
  }

  /** A retry goes ahead of new work, since a waiter's place is kept only briefly. */
  private void requeue(Call call) {
    call.attempt = null;
    enqueue(call, call.priority == Priority.NEW_WORK ? Priority.RELEASE_OR_RETRY : call.priority);
  }

  private void enqueue(Call call, Priority priority) {
    call.state = State.QUEUED;
    queues.get(priority).add(call);
    flushSoon();
  }

  private void end(Call call) {
    call.state = State.ENDED;
    call.attempt = null;
    calls.remove(call);
  }

  /** Flushes after the tasks that are already queued, so that their calls share the message. */
  private void flushSoon() {
    if (!flushing) {
      loop.execute(
          () -> {
            flushing = false;
            flush();
          });
      flushing = true;
    }
  }

  /** Calls wait for a stream to be accepted, so that connecting uses up none of a lease. */
  private void flush() {
    long now = time.now();
    sendQueued(now);
    gateways.flush();
    homes.flush(now);
    // A holder reconnects at once, so that its next renewal or release needn't wait for that.
    if (needsGateway()) {
      gateways.dialIfDue(now);
    }
  }

  /** Stops at the first call that must wait, so that none overtakes it. */
  private void sendQueued(long now) {
    Session any = gateways.current();
    for (Queue<Call> queue : queues.values()) {
      while (!queue.isEmpty()) {
        Call call = queue.peek();
        if (call.state == State.QUEUED && (any == null || !attempt(call, any, now))) {
          return;
        }
        queue.remove();
      }
    }
  }

  /** Returns false if the call must stay in its queue. */
  private boolean attempt(Call call, Session any, long now) {
    if (!any.hasRoomFor(call.priority)) {
      return false;
    }
    try {
      Operation.Builder operation = prefix.addTo(call.request());
      Session session =
          call.priority == Priority.RENEWAL ? any : homes.sessionFor(call, operation, any, now);
      if (session == null || !session.hasRoomFor(call.priority)) {
        return false;
      }
      call.attempt = session.send(call, operation, now);
      call.state = State.SENT;
    } catch (Throwable e) {
      fail(call, FencelineException.internal(e));
    }
    return true;
  }

  private boolean needsGateway() {
    return !calls.isEmpty() || holdsLeases.getAsBoolean();
  }

  private void keepTicking() {
    if (!ticking && !stopped.isDone()) {
      loop.schedule(this::tick, TICK, TimeUnit.NANOSECONDS);
      ticking = true;
    }
  }

  private void tick() {
    ticking = false;
    // The next tick is set first, so that nothing which this one throws can stop them.
    if (needsGateway() || gateways.isChanging() || homes.areChanging()) {
      keepTicking();
    }
    try {
      check();
      stopIfDone();
    } catch (Throwable e) {
      Log.warn("the client's timer failed, and goes on", e);
    }
  }

  private void check() {
    long now = time.now();
    try {
      // Even an unused session is watched, so that no waiter moves to one that has long been
      // silent.
      boolean areNeeded = homes.areInUse() ? needsGateway() : holdsLeases.getAsBoolean();
      gateways.watch(now, areNeeded);
      homes.watch(now, areNeeded);
    } finally {
      long reachedAt = Math.max(gateways.reachedAt(), homes.reachedAt());
      List.copyOf(calls).forEach(call -> check(call, reachedAt, now));
    }
    for (Queue<Call> queue : queues.values()) {
      while (!queue.isEmpty() && queue.peek().state == State.ENDED) {
        queue.remove();
      }
    }
    flush();
  }

  private void check(Call call, long reachedAt, long now) {
    Attempt attempt = call.attempt;
    long slack = attempt == null ? 0 : Call.ANSWER_SLACK;
    if (now - slack >= call.giveUpAt()
        || now - Math.max(reachedAt, call.startedAt) >= retryNanos + slack) {
      fail(call, gateways.lastFailure());
    } else if (call.state == State.PAUSED && now >= call.resumeAt) {
      requeue(call);
    } else if (attempt != null && (now >= attempt.overdueAt() || attempt.session().isSilent(now))) {
      Session current = gateways.current();
      doubt(attempt.session(), "no answer in time");
      if (current != attempt.session() && current != null && !current.isSilent(now)) {
        call.inDoubt = true;
        requeue(call);
      }
    }
  }

  private void stopIfDone() {
    if (closed && calls.isEmpty() && !stopped.isDone()) {
      gateways.close();
      homes.close();
      stopped.complete(null);
      taskQueue.close();
      // The quiet period lets the connections say goodbye.
      group.shutdownGracefully(100, 1_000, TimeUnit.MILLISECONDS);
    }
  }
}
