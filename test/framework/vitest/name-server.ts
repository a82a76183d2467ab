import { createSocket } from "node:dgram";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { cleanEnvironment, cliPath, freePorts, Gateway } from "../gateway.js";
import { Process, scratchFolder } from "../processes.js";
import { GatewayClient } from "./gateway-client.js";

const typeA = 1;
const noSuchName = 3;
const randomByte = () => 1 + Math.floor(Math.random() * 254);

/** A real DNS server on loopback, and commands whose C library asks only that. It needs root. */
export class NameServer {
  /** The IPv4 addresses of a name, by its first label. None means that there is no such name. */
  answer: (label: string) => string[] | Promise<string[]> = () => ["127.0.0.1"];
  delayMs = 0;
  readonly answered = new Set<string>();
  private readonly folder = scratchFolder();
  private resumed: Promise<unknown> = Promise.resolve();

  static async start() {
    const server = new NameServer();
    // resolv.conf takes no port, so each server has an address of its own.
    const ip = `127.53.${randomByte()}.${randomByte()}`;
    const socket = createSocket("udp4").unref();
    socket.on("message", async (query, from) =>
      socket.send(await server.reply(query), from.port, from.address),
    );
    await once(socket.bind(53, ip), "listening");
    // So a look-up that gets no answer outlasts a test.
    writeFileSync(join(server.folder, "resolv.conf"), `nameserver ${ip}\noptions timeout:30 attempts:5\n`);
    writeFileSync(join(server.folder, "nsswitch.conf"), "hosts: dns\n");
    return server;
  }

  /** Answers nothing until the function that it returns is called. */
  hang(): () => void {
    let resume: () => void;
    this.resumed = new Promise<void>((resolve) => {
      resume = resolve;
    });
    return resume;
  }

  /** Put it before a command, which then asks only this server. */
  get wrapper() {
    const script = 'for f in resolv.conf nsswitch.conf; do mount --bind "$0/$f" /etc/$f; done; exec "$@"';
    return ["unshare", "--mount", "sh", "-ec", script, this.folder];
  }

  fenceline(...args: string[]) {
    const [program, ...rest] = [...this.wrapper, process.execPath, cliPath, ...args];
    return new Process(program, rest, { env: cleanEnvironment() });
  }

  async gateway(url: string, ...args: string[]) {
    const child = this.fenceline("serve", "--redis-url", url, ...freePorts, ...args);
    return new GatewayClient(await Gateway.attach(child));
  }

  private async reply(query: Buffer) {
    const label = query.toString("latin1", 13, 13 + query[12]);
    const questionEnd = query.indexOf(0, 12) + 5;
    await Promise.all([this.resumed, sleep(this.delayMs)]);
    const ips = await this.answer(label);
    const isTypeA = query.readUInt16BE(questionEnd - 4) === typeA;
    // Each points back to the question's name, and has no time to live.
    const records = (isTypeA ? ips : []).map((ip) =>
      Buffer.from([0xc0, 12, 0, typeA, 0, 1, 0, 0, 0, 0, 0, 4, ...ip.split(".").map(Number)]),
    );
    const flags = [0x81, 0x80 | (ips.length > 0 ? 0 : noSuchName)];
    const header = Buffer.from([query[0], query[1], ...flags, 0, 1, 0, records.length, 0, 0, 0, 0]);
    this.answered.add(label);
    return Buffer.concat([header, query.subarray(12, questionEnd), ...records]);
  }
}
