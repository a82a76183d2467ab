package dev.fenceline;

import static dev.fenceline.Clock.MILLISECOND;
import static dev.fenceline.Clock.SECOND;

import dev.fenceline.Call.Priority;
import dev.fenceline.v1.Answer;
import dev.fenceline.v1.Cancel;
import dev.fenceline.v1.Operation;
import dev.fenceline.v1.Ping;
import dev.fenceline.v1.SessionRequest;
import dev.fenceline.v1.SessionResponse;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** One Session stream: batches attempts, routes their answers, and notices silence. */
final class Session implements SessionStream.Listener {
  /** Small messages let the client, the gateway and Redis work at the same time. */
  private static final int OPERATIONS_PER_MESSAGE = 32;

  private static final long PING_AFTER = SECOND;
  private static final long SILENT_AFTER = 2 * SECOND;

  /** A slow gateway may still grant an attempt that was given up, and that must be undone. */
  private static final long LINGER = 3 * SECOND;

  /**
   * Other calls wait in the client while the gateway has this much to read. It is half of HTTP/2's
   * default window, so neither flow control nor a full socket holds a renewal back.
   */
  private static final int MAX_UNREAD_BYTES = 32 << 10;

  // nginx cuts a stream after 1 MB by default. The rest of that is for pings and Cancels.
  private static final int REPLACE_AT_BYTES = 384 << 10;
  private static final int MAX_BYTES = 640 << 10;
  private static final int MAX_BYTES_FOR_RENEWALS = 768 << 10;

  /** What a message adds to one of its operations, at most. */
  private static final int OPERATION_OVERHEAD_BYTES = GrpcStream.PREFIX_BYTES + 3;

  interface Owner {
    void accepted(Session session);

    void answered(Attempt attempt, Answer answer);

    /** The gateway has read more of the stream. */
    void drained();

    void ended(Session session, FencelineException why);
  }

  final Dial.Link link;
  final long dialledAt;

  private final Owner owner;
  private final RunningTime time;
  private final SessionStream stream;

  /** In the order of sending, which calls keep when they are sent again. */
  private final Map<Integer, Attempt> unanswered = new LinkedHashMap<>();

  private final SessionRequest.Builder message = SessionRequest.newBuilder();
  private int lastId;
  private long bytesSent;
  private long bytesRead;
  private long bytesAtPing;
  private long quietSince;
  private long neededAt;
  private boolean pinged;
  private boolean finished;
  private boolean hasCancelled;

  Session(Owner owner, Dial.Link link, RunningTime time) {
    this.owner = owner;
    this.link = link;
    this.time = time;
    stream = link.newStream(this);
    dialledAt = time.now();
  }

  void open() {
    stream.open();
  }

  boolean hasRoomFor(Priority priority) {
    return priority == Priority.RENEWAL
        ? bytesSent < MAX_BYTES_FOR_RENEWALS
        : bytesSent < MAX_BYTES && bytesSent - bytesRead < MAX_UNREAD_BYTES;
  }

  boolean isNearlyFull() {
    return bytesSent >= REPLACE_AT_BYTES;
  }

  /** Adds an attempt to the next message. {@link #flush} must follow. */
  Attempt send(Call call, Operation.Builder operation, long now) {
    long sentAt = Clock.now();
    long timeoutMs =
        Math.min(
            operation.getAcquire().getWaitMs() + operation.getWatch().getWaitMs() + Call.ATTEMPT_MS,
            Math.max(1, Clock.millis(call.giveUpAt() - now)));
    long overdueAt = now + call.patience(timeoutMs * MILLISECOND);
    add(operation.setId(++lastId).setTimeoutMs((int) timeoutMs));
    Attempt attempt = new Attempt(call, this, lastId, bytesSent, sentAt, overdueAt);
    unanswered.put(lastId, attempt);
    // Waiting calls get no answer yet, so a ping must show that the gateway has read them.
    if (bytesSent - Math.max(bytesRead, bytesAtPing) >= MAX_UNREAD_BYTES / 2) {
      ping();
    }
    return attempt;
  }

  /** {@link #flush} must follow. */
  void cancel(Attempt attempt) {
    add(Operation.newBuilder().setId(attempt.id()).setCancel(Cancel.getDefaultInstance()));
  }

  void flush() {
    writeMessage();
    stream.flush();
  }

  /**
   * Pings a quiet gateway, or ends a stream that is of no more use.
   *
   * @return whether the session should be kept
   */
  boolean watch(long now, boolean isCurrent, boolean isNeeded) {
    if (isCurrent && isNeeded || isAwaited()) {
      neededAt = now;
      if (!pinged && now - quietSince >= PING_AFTER) {
        pinged = true;
        ping();
        flush();
      }
    } else if (!isSilent(now)) {
      quietSince = now;
    }
    if (!isCurrent && unanswered.isEmpty() && !finished) {
      finished = true;
      neededAt = now;
      stream.finish();
    }
    if (isCurrent) {
      neededAt = now;
    }
    if (now - neededAt < LINGER) {
      return true;
    }
    if (finished || hasCancelled) {
      return false;
    }
    // A gateway that thaws may grant an old Acquire before it sees the close. Nobody would release.
    hasCancelled = true;
    unanswered.values().stream().filter(attempt -> attempt.call() != null).forEach(this::cancel);
    flush();
    return true;
  }

  boolean isSilent(long now) {
    return now - quietSince >= SILENT_AFTER;
  }

  boolean isAwaited() {
    return unanswered.values().stream().anyMatch(Attempt::isAwaited);
  }

  List<Attempt> awaited() {
    return unanswered.values().stream().filter(Attempt::isAwaited).toList();
  }

  void close() {
    stream.close();
  }

  @Override
  public void accepted() {
    quietSince = time.now();
    neededAt = quietSince;
    owner.accepted(this);
  }

  @Override
  public void received(SessionResponse response) {
    quietSince = time.now();
    pinged = false;
    for (Answer answer : response.getAnswersList()) {
      Attempt attempt = unanswered.remove(answer.getId());
      if (attempt != null) {
        bytesRead = Math.max(bytesRead, attempt.offset());
        if (attempt.call() != null) {
          owner.answered(attempt, answer);
        }
      }
    }
    owner.drained();
  }

  @Override
  public void ended(FencelineException why) {
    owner.ended(this, why);
  }

  private void ping() {
    add(Operation.newBuilder().setId(++lastId).setPing(Ping.getDefaultInstance()));
    bytesAtPing = bytesSent;
    unanswered.put(lastId, new Attempt(null, this, lastId, bytesSent, 0, Clock.NEVER));
  }

  private void add(Operation.Builder builder) {
    Operation operation = builder.build();
    bytesSent += operation.getSerializedSize() + OPERATION_OVERHEAD_BYTES;
    if (message.addOperations(operation).getOperationsCount() == OPERATIONS_PER_MESSAGE) {
      writeMessage();
    }
  }

  private void writeMessage() {
    if (message.getOperationsCount() > 0) {
      stream.write(message.build());
      message.clear();
    }
  }
}
