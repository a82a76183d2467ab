// The real redis-server behind every simulated node. A node's data is one of its databases.
import { createHash } from "node:crypto";
import { Redis } from "ioredis";
import { RedisServer } from "../../framework/redis.js";

export type Argument = string | number;

/** What a script sees in place of the real server's own. */
export interface Surroundings {
  database: number;
  microseconds: number;
  replication: string;
  scanPage: number;
}

export interface Script {
  /** Gateways call it by `sha`. The engine runs its wrapped copy, which has `loadedSha`. */
  readonly sha: string;
  readonly loadedSha: string;
}

export type ScriptResult = [reply: unknown, wrote: 0 | 1, published: [channel: string, message: string][]];

/** The script runs unchanged, as a function that sees another `redis`. */
const surrounded = (source: string): string => `
local server = redis
local scan_page, replication, microseconds = table.remove(ARGV), table.remove(ARGV), table.remove(ARGV)
server.call("SELECT", table.remove(ARGV))
local wrote, published = 0, {}
-- Each Redis process scans in an order of its own. This one is fixed, and has pages as short as Redis's may be.
local function scan(key, cursor)
  local all, ahead, page = server.call("HGETALL", key), {}, {}
  for i = 1, #all, 2 do
    local rank = tonumber(string.sub(server.sha1hex(all[i]), 1, 7), 16) + 1
    if rank >= tonumber(cursor) then ahead[#ahead + 1] = { rank, all[i], all[i + 1] } end
  end
  table.sort(ahead, function(a, b) return a[1] < b[1] end)
  for i, entry in ipairs(ahead) do
    if i > tonumber(scan_page) then return { tostring(entry[1]), page } end
    page[2 * i - 1], page[2 * i] = entry[2], entry[3]
  end
  return { "0", page }
end
local function through(send)
  return function(command, ...)
    if command == "TIME" then return { string.sub(microseconds, 1, -7), string.sub(microseconds, -6) } end
    if command == "INFO" and ... == "replication" then return replication end
    if command == "PUBLISH" then
      published[#published + 1] = { ... }
      return 1
    end
    if command == "HSCAN" then return scan(...) end
    local reply = send(command, ...)
    if wrote == 0 and string.find("WRITES", " " .. command .. " ", 1, true) then
      -- A change of nothing isn't replicated, so WAIT doesn't cover it.
      local may_miss = string.find(command, "DEL") or string.find(command, "REM") or select(2, ...) == "XX"
      if reply ~= 0 or not may_miss then wrote = 1 end
    end
    return reply
  end
end
local redis = setmetatable({ call = through(server.call), pcall = through(server.pcall) }, { __index = server })
local reply = (function() ${source}
end)()
return { reply or false, wrote, published }`;

const copyDatabase = `
redis.call("SELECT", ARGV[2])
redis.call("FLUSHDB")
if ARGV[1] == "" then return end
redis.call("SELECT", ARGV[1])
for _, key in ipairs(redis.call("KEYS", "*")) do redis.call("COPY", key, key, "DB", ARGV[2]) end`;

const sha1 = (text: string): string => createHash("sha1").update(text).digest("hex");

/** Commands run in the order of the calls, so a caller that needs no answer needn't wait. */
export class Engine {
  private readonly scripts = new Map<string, Script>();
  private corked = false;

  private constructor(
    private readonly server: RedisServer,
    private readonly redis: Redis,
    private readonly writeCommands: string,
  ) {}

  static async start(databases: number): Promise<Engine> {
    const server = await RedisServer.start(["--databases", `${databases}`, "--unixsocket", "redis.sock"]);
    const redis = new Redis({ path: `${server.folder}/redis.sock`, protocol: 2, retryStrategy: null });
    const writes = (await redis.call("ACL", "CAT", "write")) as string[];
    return new Engine(server, redis, ` ${writes.join(" ").toUpperCase()} `);
  }

  async stop(): Promise<void> {
    await this.redis.quit();
    await this.server.stop();
  }

  load(source: string): Script {
    let script = this.scripts.get(source);
    if (!script) {
      const text = surrounded(source).replace("WRITES", this.writeCommands);
      script = { sha: sha1(source), loadedSha: sha1(text) };
      this.scripts.set(source, script);
      void this.call("SCRIPT", "LOAD", text);
    }
    return script;
  }

  /** `args` are those of EVALSHA, from the number of keys on. */
  run(script: Script, args: readonly Argument[], around: Surroundings): Promise<ScriptResult> {
    const { database, microseconds, replication, scanPage } = around;
    return this.call(
      "EVALSHA",
      script.loadedSha,
      ...args,
      database,
      microseconds,
      replication,
      scanPage,
    ) as Promise<ScriptResult>;
  }

  /** With no `from`, it empties the database. */
  copy(from: number | undefined, to: number): void {
    void this.call("EVAL", copyDatabase, 0, from ?? "", to);
  }

  delete(database: number, key: string): void {
    void this.call("EVAL", 'redis.call("SELECT", ARGV[1]) redis.call("DEL", KEYS[1])', 1, key, database);
  }

  /** The commands of all the worlds that are ready leave in one write. */
  call(command: string, ...args: Argument[]): Promise<unknown> {
    if (!this.corked) {
      this.corked = true;
      this.redis.stream.cork();
      setImmediate(() => {
        this.corked = false;
        this.redis.stream.uncork();
      });
    }
    return this.redis.call(command, ...args);
  }
}
