import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { cutTornWrite } from "../../cli/serve/append-only-file.js";
import { scratchFolder, until } from "../framework/processes.js";
import { RedisServer } from "../framework/redis.js";

const zeros = Buffer.alloc(100);
let snapshot: Buffer, commands: Buffer;
/** The size of `commands` after each answered write. */
const answered: number[] = [];

beforeAll(async () => {
  const dir = scratchFolder();
  const redis = await RedisServer.start(["--dir", dir, "--appendonly", "yes", "--appendfsync", "always"]);
  const files = ["appendonlydir/appendonly.aof.1.incr.aof", "appendonly.aof"].map((name) => join(dir, name));
  const file = await until(() => files.find(existsSync), "the append-only file");
  const script = String.raw`redis.call("HSET", "a", "b", "\255\r\n\0\0") redis.call("ZADD", "c", 1, "EXEC")`;
  for (const command of [
    ["SET", "d", 1],
    ["EVAL", script, 0],
    ["HDEL", "a", "b"],
    ["EVAL", script, 0],
  ]) {
    await redis.call(...command);
    answered.push(readFileSync(file).length);
  }
  await redis.call("SAVE");
  [snapshot, commands] = [join(dir, "dump.rdb"), file].map((path) => readFileSync(path));
  // A checksum may end in zeros too.
  snapshot.set([1, 2, 3, 4, 5, 6, 0, 0], snapshot.length - 8);
});

describe.each([
  ["Redis 7", "appendonlydir/appendonly.aof.3.incr.aof", false],
  ["Redis 6", "appendonly.aof", false],
  ["Redis 6, after a rewrite", "appendonly.aof", true],
])("the files of %s", (_, name, rewritten) => {
  const dataDir = scratchFolder();
  const file = join(dataDir, name);
  if (name.includes("/")) {
    mkdirSync(join(dataDir, "appendonlydir"));
    const lines = ["1.base.rdb seq 1 type b", "2.incr.aof seq 2 type i", "3.incr.aof seq 3 type i"];
    const manifest = lines.map((line) => `file appendonly.aof.${line}\n`).join("");
    writeFileSync(join(dataDir, "appendonlydir/appendonly.aof.manifest"), manifest);
  }
  const start = () => (rewritten ? snapshot : Buffer.alloc(0));
  const store = (...parts: Buffer[]) => writeFileSync(file, Buffer.concat([start(), ...parts]));

  test("lose only the unanswered write, wherever it stops and whether or not zeros follow", () => {
    const ends = [0, commands.indexOf("*3\r\n$3\r\nSET"), ...answered];
    for (let size = 0; size <= commands.length; size++) {
      const kept = Buffer.concat([
        start(),
        commands.subarray(
          0,
          ends.findLast((end) => end <= size),
        ),
      ]);
      for (const padding of [[], [zeros]]) {
        store(commands.subarray(0, size), ...padding);
        cutTornWrite(dataDir);
        expect(readFileSync(file).toString("latin1"), `cut at ${size}`).toBe(kept.toString("latin1"));
      }
    }
  });

  test.for([
    ["zeros in the middle", "ZADD", "\0\0\0\0"],
    ["zeros between two writes", "*3\r\n$4\r\nHDEL", "\0\0\0\0*3\r\n$4\r\nHDEL"],
    ["a length that reaches past the end", "$4\r\nHDEL", "$9999\r\nHDEL"],
    ["a torn command before whole ones", "HDEL\r\n$1\r\na\r\n$1\r\nb\r\n", "HD"],
    ["other bytes at the end", /$/, "stale"],
  ])("are refused and left alone with %s", ([, good, bad]) => {
    store(
      Buffer.from(
        commands.toString("latin1").replace(good, () => bad),
        "latin1",
      ),
      zeros,
    );
    const before = readFileSync(file);
    expect(() => cutTornWrite(dataDir)).toThrow(`${file} is damaged after byte`);
    expect(readFileSync(file)).toEqual(before);
  });
});
