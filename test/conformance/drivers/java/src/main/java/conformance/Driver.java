package conformance;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.Gson;
import com.google.gson.GsonBuilder;
import dev.fenceline.Candidacy;
import dev.fenceline.CandidateOptions;
import dev.fenceline.ClientBuilder;
import dev.fenceline.FencelineException;
import dev.fenceline.Lease;
import dev.fenceline.LeaseGroup;
import dev.fenceline.LockClient;
import dev.fenceline.LockOptions;
import dev.fenceline.testing.FakeLockClient;
import dev.fenceline.v1.Holder;
import dev.fenceline.v1.LockInfo;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.function.Supplier;

/** The driver of the Java client. Each request makes a blocking call on a thread of its own. */
public final class Driver {
  private static final Gson JSON = new GsonBuilder().serializeNulls().create();

  /** The fields of every kind of request. */
  private static final class Request {
    int id, client, hold;
    String op, name, prefix, owner, token, caFile, certFile, keyFile, fakeGroup, onElected, onLost;
    List<String> address, names;
    Long ttlMs, waitMs, retryMs, cooldownMs, fencingToken;
    Integer maxHolders, maxWaiters;
    Boolean autoRenew;
    boolean shared, fail, immediate;
  }

  private record Grant(String name, long fencingToken) {}

  private record Failure(String code, String message, Failure cause) {}

  /** A lease or a group. */
  private record Hold(
      Runnable renew,
      BooleanSupplier release,
      Predicate<Duration> releaseWithCooldown,
      Supplier<Duration> remaining) {}

  private static final class WorkFailed extends Exception {}

  private final Map<Integer, LockClient> clients = new ConcurrentHashMap<>();
  private final Map<String, FakeLockClient> fakes = new ConcurrentHashMap<>();
  private final Map<Integer, Candidacy> candidacies = new ConcurrentHashMap<>();
  private final Map<Integer, Hold> holds = new ConcurrentHashMap<>();
  private final Map<Integer, Future<?>> calls = new ConcurrentHashMap<>();
  private final Map<Integer, CompletableFuture<Boolean>> work = new ConcurrentHashMap<>();

  public static void main(String[] arguments) {
    Driver driver = new Driver();
    ExecutorService threads = Executors.newCachedThreadPool();
    new BufferedReader(new InputStreamReader(System.in, UTF_8))
        .lines()
        .map(line -> JSON.fromJson(line, Request.class))
        .forEach(
            request -> driver.calls.put(request.id, threads.submit(() -> driver.answer(request))));
    System.exit(0);
  }

  private void answer(Request request) {
    try {
      report(request.id, "result", run(request));
    } catch (Throwable error) {
      report(request.id, "error", failureOf(error));
    }
  }

  private Object run(Request request) throws Exception {
    LockClient client = clients.get(request.client);
    Hold hold = holds.get(request.hold);
    switch (request.op) {
      case "open" -> clients.put(request.id, open(request));
      case "close" -> client.close();
      case "finish" -> work.get(request.hold).complete(request.fail);
      case "stand" -> candidacies.put(request.id, stand(request, client));
      case "resign" -> candidacies.get(request.hold).resign();
      case "cancel" -> calls.get(request.hold).cancel(true);
      case "renew" -> hold.renew.run();
      default -> {
        return ask(request, client, hold);
      }
    }
    return null;
  }

  private Object ask(Request request, LockClient client, Hold hold) throws Exception {
    return switch (request.op) {
      case "acquire" -> keep(request, client.acquire(request.name, optionsOf(request)));
      case "tryAcquire" ->
          client
              .tryAcquire(request.name, optionsOf(request))
              .map(lease -> keep(request, lease))
              .orElse(null);
      case "acquireAll" -> keep(request, client.acquireAll(request.names, optionsOf(request)));
      case "withLock" ->
          client.withLock(request.name, optionsOf(request), lease -> work(request, lease));
      case "release" ->
          request.cooldownMs == null
              ? hold.release.getAsBoolean()
              : hold.releaseWithCooldown.test(Duration.ofMillis(request.cooldownMs));
      case "remaining" -> hold.remaining.get().toMillis();
      case "inspect" -> lockOf(client.inspect(request.name));
      case "list" -> client.list(request.prefix).stream().map(lock -> lock.getName()).toList();
      case "forceRelease" ->
          (request.immediate
                  ? client.forceReleaseNow(request.name, request.fencingToken, "")
                  : client.forceRelease(request.name, request.fencingToken, ""))
              .getReleased();
      default -> throw new UnsupportedOperationException(request.op);
    };
  }

  private LockClient open(Request request) {
    ClientBuilder builder = LockClient.builder().address(request.address.toArray(String[]::new));
    if (request.token != null) builder.token(request.token);
    if (request.retryMs != null) builder.retryFor(Duration.ofMillis(request.retryMs));
    if (request.caFile != null) builder.tlsCa(Path.of(request.caFile));
    if (request.certFile != null) {
      builder.tlsIdentity(Path.of(request.certFile), Path.of(request.keyFile));
    }
    if (request.fakeGroup == null) return builder.build();
    return fakes.computeIfAbsent(request.fakeGroup, group -> new FakeLockClient(builder)).rival();
  }

  private Candidacy stand(Request request, LockClient client) {
    AtomicReference<Lease> term = new AtomicReference<>();
    Map<String, Runnable> innerCalls =
        Map.of(
            "resign", () -> candidacies.get(request.id).resign(),
            "release", () -> term.get().release(),
            "close", client::close);
    Consumer<String> call =
        inner -> {
          if (inner == null) return;
          innerCalls.get(inner).run();
          report(request.id, "event", inner);
        };
    CandidateOptions options =
        new CandidateOptions()
            .ttl(ttlOf(request))
            .onElected(
                lease -> {
                  term.set(lease);
                  awaitFinish(request, "event", "elected");
                  call.accept(request.onElected);
                })
            .onLost(
                why -> {
                  report(request.id, "event", failureOf(why).code);
                  call.accept(request.onLost);
                });
    return client.election(request.name).stand(options);
  }

  private static Map<String, ?> lockOf(LockInfo lock) {
    List<?> holders = lock.getHoldersList().stream().map(Driver::holderOf).toList();
    return Map.of("holders", holders, "waiters", lock.getWaiters());
  }

  private static Map<String, ?> holderOf(Holder holder) {
    return Map.of(
        "owner", holder.getOwner(),
        "fencingToken", holder.getFencingToken(),
        "mode", holder.getMode().name(),
        "heldMs", holder.getHeldMs(),
        "remainingMs", holder.getRemainingMs(),
        "ending", holder.getEnding());
  }

  private static LockOptions optionsOf(Request request) {
    LockOptions options = request.shared ? LockOptions.shared() : LockOptions.exclusive();
    if (request.maxHolders != null) options = LockOptions.semaphore(request.maxHolders);
    if (request.ttlMs != null) options = options.ttl(Duration.ofMillis(request.ttlMs));
    if (request.waitMs != null) options = options.waitUpTo(Duration.ofMillis(request.waitMs));
    if (request.maxWaiters != null) options = options.maxWaiters(request.maxWaiters);
    if (request.owner != null) options = options.owner(request.owner);
    if (request.autoRenew != null) options = options.autoRenew(request.autoRenew);
    return options;
  }

  private Grant keep(Request request, Lease lease) {
    Runnable renew = () -> lease.renew(ttlOf(request));
    holds.put(request.id, new Hold(renew, lease::release, lease::release, lease::remaining));
    lease.onLost(why -> report(request.id, "lost", failureOf(why)));
    return grantOf(lease);
  }

  private List<Grant> keep(Request request, LeaseGroup group) {
    Runnable renew = () -> group.renew(ttlOf(request));
    holds.put(request.id, new Hold(renew, group::release, group::release, group::remaining));
    group.onLost(why -> report(request.id, "lost", failureOf(why)));
    return group.leases().stream().map(lease -> grantOf(group.get(lease.name()))).toList();
  }

  private static Grant grantOf(Lease lease) {
    return new Grant(lease.name(), lease.fencingToken());
  }

  private String work(Request request, Lease lease) throws WorkFailed {
    if (awaitFinish(request, "working", keep(request, lease))) throw new WorkFailed();
    return "done";
  }

  /** Reports that work has begun, and returns whether it is to fail. It ignores interrupts. */
  private boolean awaitFinish(Request request, String kind, Object value) {
    CompletableFuture<Boolean> fails = new CompletableFuture<>();
    work.put(request.id, fails);
    report(request.id, kind, value);
    return fails.join();
  }

  private static Duration ttlOf(Request request) {
    return Duration.ofMillis(request.ttlMs == null ? 30_000 : request.ttlMs);
  }

  private static Failure failureOf(Throwable error) {
    String code = error.getClass().getName();
    if (error instanceof FencelineException known) code = known.code().name().replace("LEASE_", "");
    if (error instanceof IllegalArgumentException) code = "INVALID_ARGUMENT";
    if (error instanceof InterruptedException) code = "CANCELLED";
    if (error instanceof WorkFailed) code = "WORK_FAILED";
    Failure cause = error.getCause() == null ? null : failureOf(error.getCause());
    return new Failure(code, String.valueOf(error.getMessage()), cause);
  }

  private static void report(int id, String kind, Object value) {
    Map<String, Object> line = new HashMap<>(Map.of("id", id));
    line.put(kind, value);
    System.out.writeBytes((JSON.toJson(line) + "\n").getBytes(UTF_8));
    System.out.flush();
  }
}
