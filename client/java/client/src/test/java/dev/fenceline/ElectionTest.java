package dev.fenceline;

import static dev.fenceline.FencelineException.Code.CLOSED;
import static dev.fenceline.FencelineException.Code.UNAVAILABLE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.fenceline.testbed.Child;
import dev.fenceline.testbed.Gateway;
import dev.fenceline.testbed.GatewayTest;
import dev.fenceline.testbed.Proxy;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.Test;

class ElectionTest extends GatewayTest {
  /** What the candidates were told, in order. */
  private final List<String> events = new CopyOnWriteArrayList<>();

  @Test
  void aLeaderThatResignsIsToldBeforeItsSuccessor() {
    double before = FIRST.longLivedAcquires();
    Candidacy first = leadWithSuccessor(client, candidate("a"));
    first.resign();
    assertThat(events).startsWith("a won", "a RELEASED");
    assertSuccession(first, "RELEASED");
    first.done().join();
    assertThat(FIRST.longLivedAcquires()).isGreaterThan(before);
  }

  @Test
  void aLeaderWhoseClientClosesIsToldBeforeItsSuccessor() {
    Candidacy first = leadWithSuccessor(client, candidate("a"));
    client.close();
    assertSuccession(first, "CLOSED");
    first.done().join();
    assertFails(CLOSED, () -> client.election(name).stand());
  }

  @Test
  void aRevokedLeaderIsToldBeforeItsSuccessorAndStandsAgain() {
    Candidacy first = leadWithSuccessor(client, candidate("a").ttl(SHORT));
    other.forceRelease(name, other.election(name).leader().orElseThrow().fencingToken(), "test");
    assertSuccession(first, "LEASE_LOST");
    awaitWaiters(1);
    first.resign();
    awaitWaiters(0);
    first.done().join();
  }

  @Test
  void aLeaderThatIsCutOffIsToldFirstAndStandsAgainAfterTheOutage() throws Exception {
    Proxy proxy = open(new Proxy(FIRST));
    LockClient cutOff = open(Gateway.clientOf(proxy.address()).retryFor(Duration.ofSeconds(1)));
    Candidacy first =
        leadWithSuccessor(
            cutOff, candidate("a").ttl(SHORT).onLost(why -> events.add("a " + why.code())));
    proxy.cut();
    assertSuccession(first, "LEASE_LOST");
    // By then its own Acquire has been given up too.
    for (int i = 0; i < 2; i++) {
      assertFails(UNAVAILABLE, () -> cutOff.inspect(name));
    }
    proxy.heal();
    other.close();
    await().until(() -> events.size() == 5);
    assertThat(events).endsWith("b CLOSED", "a won");
  }

  @Test
  void resigningInsideTheCallbacksDoesNotHang() {
    CompletableFuture<Candidacy> self = new CompletableFuture<>();
    CandidateOptions options =
        new CandidateOptions()
            .onElected(
                lease -> {
                  self.join().resign();
                  events.add("resigned");
                })
            .onLost(
                why -> {
                  self.join().close();
                  events.add("told");
                });
    self.complete(client.election(name).stand(options));
    self.join().done().join();
    assertThat(events).containsExactly("resigned", "told");
    assertThat(holders()).isZero();
  }

  @Test
  void aLeaderWhoseWorkFailsStepsDownForGood() {
    IOException failure = new IOException();
    CandidateOptions failing =
        candidate("a")
            .onElected(
                lease -> {
                  throw failure;
                });
    assertThatThrownBy(client.election(name).stand(failing).done()::join).cause().isSameAs(failure);
    assertThat(events).containsExactly("a RELEASED");
    assertThat(other.election(name).leader()).isEmpty();
  }

  @Test
  void aLeaderThatReleasesItsLeaseStandsAgain() {
    CompletableFuture<Lease> firstTerm = new CompletableFuture<>();
    Candidacy candidacy =
        open(client.election(name).stand(candidate("a").onElected(firstTerm::complete)));
    firstTerm.join().close();
    await().until(candidacy::isLeader);
    assertThat(events).containsExactly("a RELEASED");
  }

  @Test
  void aTypeScriptCandidateSucceedsAJavaOneAndBothLanguagesFollow() {
    String script =
        """
        import { LockClient } from "fenceline";
        const election = new LockClient().election(process.env.NAME);
        election.stand({ owner: "node" });
        for await (const leader of election.follow()) console.log(`led by ${leader?.owner}`);
        """;
    List<String> leaders = new CopyOnWriteArrayList<>();
    open(other.election(name).follow(leader -> leader.map(Leader::owner).ifPresent(leaders::add)));
    Candidacy java = client.election(name).stand(candidate("java"));
    await().until(() -> leaders.contains("java"));
    Child node =
        open(
            new Child(
                List.of("node", "--input-type=module", "--eval", script),
                Map.of("FENCELINE_ADDRESS", SECOND.address(), "NAME", name)));
    node.printed("led by java");
    awaitWaiters(1);

    java.resign();
    node.printed("led by node");
    await().until(() -> leaders.equals(List.of("java", "node")));
  }

  private CandidateOptions candidate(String owner) {
    return new CandidateOptions()
        .owner(owner)
        .onElected(lease -> events.add(owner + " won"))
        .onLost(
            why -> {
              // Its successor must wait for this.
              Thread.sleep(200);
              events.add(owner + " " + why.code());
            });
  }

  /** "a" leads, and "b" stands behind it until the other client is closed. */
  private Candidacy leadWithSuccessor(LockClient locks, CandidateOptions options) {
    Candidacy first = locks.election(name).stand(options);
    await().until(() -> first.isLeader() && events.contains("a won"));
    other.election(name).stand(candidate("b"));
    awaitWaiters(1);
    return first;
  }

  private void assertSuccession(Candidacy first, String code) {
    await().until(() -> events.size() >= 3);
    assertThat(events).containsExactly("a won", "a " + code, "b won");
    assertThat(first.isLeader()).isFalse();
    assertThat(other.election(name).leader().map(Leader::owner)).contains("b");
  }
}
