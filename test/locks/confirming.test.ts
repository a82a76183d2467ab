import { expect, test } from "vitest";
import { simulated } from "../simulator/simulation.js";

test.for([
  { topology: "plain", minReplicas: 1 },
  { topology: "sentinel" },
  { topology: "cluster" },
  { topology: "one-shard-cluster", replicas: 2 },
])("a WAIT leaves with its script, not after the reply: $topology", (redis) =>
  simulated(
    async (world, a) => {
      await a.acquire("first");
      a.inject({ do: "cut", ms: 80, only: "replies" });
      const before = world.traffic.length;
      const grant = a.acquire("second");
      await world.sleep(50);
      expect(world.traffic.slice(before).join("\n")).toMatch(/"second".*\n(.*\n)*.*: WAIT/);
      await grant;
    },
    { redis },
  )(),
);
