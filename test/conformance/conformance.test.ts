// Plays every scenario with every client. A test's name is "CLIENT [fake] TOPIC: SCENARIO".
import { afterAll, beforeAll, describe, test } from "vitest";
import { Driver } from "./drivers/driver.js";
import { type Capabilities, languages } from "./drivers/languages.js";
import { FakeStage } from "./fake-stage.js";
import { acquireAll } from "./scenarios/acquire-all.js";
import { causes } from "./scenarios/causes.js";
import { close } from "./scenarios/close.js";
import { credentials } from "./scenarios/credentials.js";
import { dns } from "./scenarios/dns.js";
import { elections } from "./scenarios/elections.js";
import { files } from "./scenarios/files.js";
import { gateways } from "./scenarios/gateways.js";
import { leases } from "./scenarios/leases.js";
import { locks } from "./scenarios/locks.js";
import { messages } from "./scenarios/messages.js";
import { haproxy, nginx } from "./scenarios/proxies.js";
import { renewal } from "./scenarios/renewal.js";
import { Deployment, type Scenario, Stage } from "./stage.js";

// The slowest topics start first.
const networkTopics = { gateways, nginx, haproxy, dns, files, credentials, renewal, messages, causes };
const otherTopics = { elections, leases, close, acquireAll, locks };

let deployment: Deployment;
beforeAll(async () => {
  deployment = await Deployment.start();
});

describe.for(Object.keys(languages))("%s", (client) => {
  const language = languages[client];
  let driver: Driver;
  beforeAll(async () => {
    await language.build?.();
    driver = new Driver(language);
    // A first call loads classes, which is too slow to do inside a timed scenario.
    const stage = new Stage(deployment, driver);
    await (await (await stage.client()).withLock(stage.name)).finish();
  }, 600_000);
  afterAll(() => driver.process.kill());

  play("", { ...networkTopics, ...otherTopics }, language, () => new Stage(deployment, driver));
  const fake = { ...language, ...language.fake, network: false };
  play("fake ", otherTopics, fake, () => new FakeStage(deployment, driver));
});

function play(
  prefix: string,
  topics: Record<string, Record<string, Scenario>>,
  has: Capabilities,
  newStage: () => Stage,
) {
  for (const [topic, scenarios] of Object.entries(topics)) {
    for (const [title, scenario] of Object.entries(scenarios)) {
      if (scenario.needs?.some((capability) => !has[capability])) continue;
      test.concurrent(`${prefix}${topic}: ${title}`, async ({ onTestFailed }) => {
        const stage = newStage();
        // A hook runs only after all the other scenarios have started, so it is only for a time-out.
        onTestFailed(() => stage.clear());
        await scenario(stage).finally(() => stage.clear());
      });
    }
  }
}
