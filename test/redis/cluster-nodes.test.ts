// Lines of CLUSTER NODES that a real Cluster shows only briefly, or in no fixed order.
import { expect, test } from "vitest";
import { clusterDialect } from "../../server/redis/cluster.js";

const primary = "p 10.0.0.1:6379@16379 myself,master - 0 0 1 connected 0-16383";
const replica = "r 10.0.0.2:6379@16379 slave p 0 0 1 connected";

function viewOf(...lines: string[]) {
  const call = async (_, question) => (question === "NODES" ? `${lines.join("\n")}\n` : []);
  return clusterDialect.view({ call } as never, "10.0.0.1:6379");
}

test.each([
  ["a primary with no address", "x :0@0 master,noaddr - 0 0 0 disconnected", 0],
  ["one that has kept its host name", "x :0@0,gone master,fail,noaddr - 0 0 0 disconnected", 0],
  ["a replica with no address", "x :0@0 slave,noaddr p 0 0 1 disconnected", 1],
  ["a replica at another's address", "x 10.0.0.2:6379@16379 slave,fail p 0 0 1 disconnected", 1],
])("%s is not taken for the node that was asked", async (_, line, unnamed) => {
  const { replicas, peers } = await viewOf(primary, replica, line);
  expect(peers).toEqual(["10.0.0.1:6379"]);
  expect(replicas.filter(([address]) => address !== "10.0.0.2:6379")).toEqual([
    ["10.0.0.1:6379", { addresses: new Set(["10.0.0.2:6379"]), unnamed }],
  ]);
});

test("an owner of slots with no address has a vote, and is nobody's primary", async () => {
  const view = await viewOf(
    primary.replace("0-16383", "0"),
    "x :0@0 master,noaddr - 0 0 2 disconnected 1-16383",
  );
  expect(view.voters).toBe(2);
  expect(view.peers).toEqual(["10.0.0.1:6379"]);
  expect(new Set(view.primaries)).toEqual(new Set([undefined]));
});

test.each([
  [":6379@16379", "10.0.0.1:6379"],
  ["::1:7000@17000", "::1:7000"],
  ["fd00::a:7000@17000,,tls-port=0,shard-id=1f", "fd00::a:7000"],
])("a node that calls itself %s is at %s", async (endpoint, address) => {
  const { primaries } = await viewOf(`p ${endpoint} myself,master - 0 0 1 connected 0-16383`);
  expect(new Set(primaries)).toEqual(new Set([address]));
});
