// Runs the README's calls that need no client. The clients' examples run in test/extended/packaging.
import { afterAll, expect, test } from "vitest";
import { finished, startStack } from "../../cli/support.js";
import { cleanEnvironment } from "../../framework/gateway.js";
import { Process } from "../../framework/processes.js";
import { example } from "../../framework/vitest/markdown.js";

const { client, gateway } = await startStack();
afterAll(() => client.close());

const options = { env: { ...cleanEnvironment(), no_proxy: "127.0.0.1" } };

test.for([
  ["curl", "import"],
  ["grpcurl", "report"],
])("%s takes the lock %s", async ([program, name]) => {
  const lines = example("README.md", "grpcurl", gateway.address).split("\n");
  const call = new Process("sh", ["-c", lines.find((line) => line.startsWith(`${program} `))], options);
  const { code, stdout, stderr } = await finished(call);

  expect(code, stderr).toBe(0);
  const fencingToken = Number(JSON.parse(stdout).fencingToken);
  expect((await client.inspect(name)).holders).toMatchObject([{ fencingToken }]);
});
