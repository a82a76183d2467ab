package dev.fenceline.testing;

import dev.fenceline.ClientBuilder;
import dev.fenceline.LockClient;
import dev.fenceline.v1.Holder;
import dev.fenceline.v1.LockInfo;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.Collectors;

/**
 * The real client, with its locks in memory instead of behind a gateway. It is for tests: it keeps
 * no other process out. Leases run out and are renewed in real time. {@code top} counts from the
 * fake's start.
 */
public final class FakeLockClient extends LockClient {
  private final ClientBuilder settings;
  private final InMemoryGateway gateway;

  /** All the clients of this gateway. */
  private final List<FakeLockClient> clients;

  private final List<FakeLockClient> rivals = new CopyOnWriteArrayList<>();

  public FakeLockClient() {
    this(LockClient.builder());
  }

  /** Uses all the settings but the addresses, the token and TLS. */
  public FakeLockClient(ClientBuilder settings) {
    this(settings, new InMemoryGateway(), new CopyOnWriteArrayList<>());
  }

  private FakeLockClient(
      ClientBuilder settings, InMemoryGateway gateway, List<FakeLockClient> clients) {
    super(settings, gateway::serve);
    this.settings = settings;
    this.gateway = gateway;
    this.clients = clients;
    clients.add(this);
  }

  /**
   * A new client that competes for the same locks, as another instance of the application would. It
   * closes with this one.
   */
  public FakeLockClient rival() {
    FakeLockClient rival = new FakeLockClient(settings, gateway, clients);
    rivals.add(rival);
    return rival;
  }

  /**
   * Ends every lease on a name, as if its holders had been cut off for too long. When this returns,
   * those leases are invalid and the lock is free, or the next waiter has it.
   *
   * @throws IllegalStateException if nobody holds it, since the test would then prove nothing
   */
  public void takeAway(String name) {
    LockInfo lock = inspect(name);
    if (lock.getHolderCount() == 0) {
      List<String> held = list("").stream().map(LockInfo::getName).toList();
      throw new IllegalStateException("nobody holds " + name + "; these are held: " + held);
    }
    end(lock);
  }

  /**
   * Ends every lease and cooldown that there is now, so that a test leaves nothing to the next one.
   */
  public void takeAwayAll() {
    list("").forEach(lock -> end(inspect(lock.getName())));
  }

  @Override
  public void close() {
    rivals.forEach(FakeLockClient::close);
    super.close();
  }

  /** Holders are told before anybody else gets the lock, as they are with a real gateway. */
  private void end(LockInfo lock) {
    Set<Long> fencingTokens =
        lock.getHoldersList().stream().map(Holder::getFencingToken).collect(Collectors.toSet());
    clients.forEach(client -> client.tellOfRevocation(lock.getName(), fencingTokens));
    fencingTokens.forEach(token -> forceReleaseNow(lock.getName(), token, "taken away"));
  }
}
