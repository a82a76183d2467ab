import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { makeCertificates } from "../../framework/certificates.js";
import { gatewayHere, long, newName, sharedCalls, sharedGateway } from "../../grpc/support.js";

const shared = sharedGateway();
const elsewhere = sharedCalls(shared, "unary");

test("curl locks in clear text, and over mutual TLS with either version of HTTP", async () => {
  const { caFile, server, client } = makeCertificates();
  const security = { tlsCertFile: server.certFile, tlsKeyFile: server.keyFile, tlsClientCaFile: caFile };
  const secure = `https://${(await gatewayHere(shared.redis, { security })).address}`;
  const files = ["--cacert", caFile, "--cert", client.certFile, "--key", client.keyFile];
  for (const [base, ...flags] of [[`http://${shared.gateway.address}`], [secure], [secure, "--http1.1"]]) {
    const curl = (...args) =>
      promisify(execFile)("curl", [
        "-qsS",
        "--noproxy",
        "*",
        ...files,
        ...flags,
        ...args,
        `${base}/fenceline.v1.LockService/Acquire`,
      ]);
    const lease = { name: newName(), ttlMs: long };
    const acquire = ["--json", JSON.stringify(lease)];
    const { leaseToken } = JSON.parse((await curl(...acquire)).stdout);
    expect((await elsewhere.inspect({ ...lease, leaseToken })).heldByToken).toBe(true);
    expect(JSON.parse((await curl(...acquire)).stdout).code).toBe("aborted");
    expect((await curl("--head")).stdout).toMatch(/^HTTP\S+ 405/);
  }
});
