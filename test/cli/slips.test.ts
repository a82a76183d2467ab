import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { createProgram } from "../../cli/program.js";
import { checkEnvironment } from "../../cli/serve/environment.js";
import { redisSettings } from "../../cli/serve/redis-options.js";
import { cannotRead } from "../../common/file-errors.js";
import { scratchFolder } from "../framework/processes.js";

afterEach(() => vi.unstubAllEnvs());

const secret = "hunter2";
const url = { FENCELINE_REDIS_URL: "redis://cache" };

/** Parses a command line as `fenceline` does, up to where a gateway would start. */
function attempt(args, env = {}) {
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  const result = { error: "", warnings: [], flags: undefined };
  const program = createProgram();
  for (const command of [program, ...program.commands]) {
    command.exitOverride().configureOutput({ writeErr: (text) => (result.error += text) });
  }
  program.commands[0].action((flags, command) => {
    result.warnings = checkEnvironment(command, new Map(Object.entries(env)));
    redisSettings(flags, command);
    result.flags = flags;
  });
  try {
    program.parse(args, { from: "user" });
  } catch (error) {
    if (!error.code?.startsWith("commander.")) throw error;
  }
  return result;
}

test.for([
  [{ FENCELINE_REDIS_URL: "" }, /REDIS_URL is empty/],
  [{ FENCELINE_REDIS_URL: " \n" }, /REDIS_URL is empty/],
  [{ FENCELINE_REDIS_PASSWORD: "" }, /REDIS_PASSWORD is empty/],
  [{ FENCELINE_DATA_DIR: "" }, /DATA_DIR is empty/],
  [{ FENCELINE_REDIS_PASSWORD: secret }, /PASSWORD.*--redis-url/],
  [{ FENCELINE_REDIS_CA: "ca.pem" }, /--redis-ca.*--redis-url/],
  [{ FENCELINE_REDIS_URI: secret }, /REDIS_URI .* did you mean FENCELINE_REDIS_URL/],
  [{ fenceline_redis_url: secret }, /did you mean FENCELINE_REDIS_URL/],
  [{ "fenceline.redis-url": secret }, /did you mean FENCELINE_REDIS_URL/],
  [{ FENCLINE_REDIS_URL: secret }, /did you mean FENCELINE_REDIS_URL/],
  [{ FENCE_LINE_REDIS: secret }, /FENCE_LINE_REDIS is not/],
  [{ [`FENCELINE_REDIS_URL ${secret}`]: "" }, /FENCELINE_REDIS_URL is not/],
  [{ FENCELINE_REDIS_HOST: "cache" }, /REDIS_HOST is not/],
  [{ FENCELINE_REDIS_PORT: "6379" }, /REDIS_PORT is not/],
  [{ FENCELINE_STORE: `redis://:${secret}@cache` }, /STORE is not/],
  [{ npm_config_redis_url: secret }, /npm took --redis-url/],
  [{ ...url, FENCELINE_KEY_PREFIX: "" }, /KEY_PREFIX is empty/],
  [{ ...url, FENCELINE_PREFIX: "shop" }, /PREFIX is not/],
  [{ ...url, FENCELINE_MIN_REPLICAS: "" }, /MIN_REPLICAS is empty/],
  [{ ...url, FENCELINE_AUTH_TOKEN: "" }, /AUTH_TOKEN is empty/],
  [{ ...url, FENCELINE_TOKENS_FILE: "" }, /TOKENS_FILE is empty/],
  [{ ...url, FENCELINE_AUTH_TOKN: secret }, /did you mean FENCELINE_AUTH_TOKEN/],
  [{ ...url, FENCELINE_TLS_CERT: "", FENCELINE_TLS_KEY: "" }, /TLS_CERT is empty/],
  [{ ...url, FENCELINE_TLS_CLIENT_CA: "" }, /CLIENT_CA is empty/],
  [{ ...url, FENCELINE_SSL_CERTIFICATE: "a.pem" }, /SSL_CERTIFICATE is not/],
  [{ FENCELINE_REDIS_URL: "rediss://cache", FENCELINE_REDIS_CA: "" }, /REDIS_CA is empty/],
  [{ FENCELINE_LISTEN: `'${secret}' is\n` }, /--listen.* from FENCELINE_LISTEN is invalid/],
  [{ FENCELINE_ALLOW_UNAUTHENTICATED: secret }, /ALLOW_UNAUTHENTICATED must be true or false/],
  [{ FENCELINE_REDIS_URL: '""' }, /REDIS_URL is empty/],
  [{ ...url, FENCELINE_TLS_CLIENT_CA: " # none yet" }, /CLIENT_CA is empty/],
  [{ FENCELINE_REDIS_URL: `redis://:${secret}@\${HOST}` }, /REDIS_URL has a variable that was not expanded/],
  [{ FENCELINE_REDIS_URL: '"redis://:$(PASSWORD)@cache"' }, /REDIS_URL has a variable that was not/],
  [{ FENCELINE_MAX_LEASES: "$LEASES" }, /MAX_LEASES has a variable that was not expanded/],
  [{ FENCELINE_DATA_DIR: '"/var/lib/fenceline"' }, /DATA_DIR has quotes/],
  [{ FENCELINE_DATA_DIR: "/var/lib/fenceline # on the SSD" }, /DATA_DIR has a comment/],
  [{ FENCELINE_DATA_DIR: "$HOME/locks" }, /DATA_DIR has a variable/],
  [{ FENCELINE_DATA_DIR: "~/locks" }, /DATA_DIR has a ~/],
  [{ XDG_STATE_HOME: "'/var/state'" }, /XDG_STATE_HOME has quotes/],
])("a gateway refuses %j", ([env, cause]) => {
  const { error } = attempt(["serve"], env);
  expect(error).toMatch(cause);
  expect(error).not.toContain(secret);
});

test.for([
  [["serve", "--redis-url", ""], /--redis-url.*empty/],
  [["serve", "--key-prefix", `--redis-url=redis://:${secret}@cache`], /--key-prefix.*another flag/],
  [["serve", "--data-dir", `redis://:${secret}@cache`], /--data-dir.*--redis-url/],
  [["serve", `redis://:${secret}@cache`], /too many arguments/],
  [["serve", `--redis-password=${secret}`], /unknown option '--redis-password'/],
  [["serve", `--redis-password ${secret}`], /unknown option '--redis-password'/],
  [["serve", `--wait-for-redis=${secret}`], /unknown option '--wait-for-redis'/],
  [["serve", `-a${secret}`], /unknown option '-a'/],
  [["serve", `-----BEGIN KEY-----\n'\n${secret}`], /unknown option\n/],
  [["serve", "--max-leases", `x' is invalid. ${secret}`], /--max-leases <n>' is invalid. Give a whole/],
  [["serve", "--listen", `${secret}@host:1`], /HOST:PORT/],
  [["list", `--token=${secret}`], /unknown option '--token'/],
  [[`--token=${secret}`, "list"], /unknown option '--token'/],
  [[`TOKEN=${secret}`, "list"], /unknown command/],
])("%j is refused, and not repeated", ([args, cause]) => {
  const { error } = attempt(args);
  expect(error).toMatch(cause);
  expect(error).not.toContain(secret);
});

test("a gateway starts among the variables of Kubernetes' Services and of its clients", () => {
  const services = ["", "_REDIS", "_HEADLESS", "_REDIS_SENTINEL", "_TLS"].flatMap((service) =>
    Object.entries({
      SERVICE_HOST: "10.0.0.1",
      SERVICE_PORT: "50051",
      SERVICE_PORT_GRPC_TLS: "50051",
      PORT: "tcp://10.0.0.1:50051",
      PORT_50051_TCP: "tcp://10.0.0.1:50051",
      PORT_50051_TCP_PROTO: "tcp",
      PORT_50051_TCP_PORT: "50051",
      PORT_50051_TCP_ADDR: "10.0.0.1",
    }).map(([name, value]) => [`FENCELINE${service}_${name}`, value]),
  );
  const env = {
    ...Object.fromEntries(services),
    ...{ FENCELINE_TLSCA: "ca.pem", FENCELINE_TLS_IDENTITY_KEY: "a.key", FENCELINE_SHEDLOCK_PREFIX: "jobs:" },
    ...{
      FENCELINE_ADDRESS: "",
      FENCELINE_TOKEN: secret,
      FENCELINE_CA: "ca.pem",
      FENCELINE_FENCING_TOKEN: "7",
    },
    ...{ FENCELINE_TEST_REDIS_SERVER: "valkey-server", REDIS_PASSWORD: secret, PIPELINE_TOKEN: secret },
    ...{ FENCELINE_AUTH_TOKEN: secret, FENCELINE_ADMIN_TOKEN: "", FENCELINE_MAX_LEASES: "" },
  };
  expect(attempt(["serve"], env)).toMatchObject({ error: "", warnings: [] });
});

test("a flag overrides a variable that would be refused", () => {
  const env = {
    FENCELINE_REDIS_URL: "",
    FENCELINE_REDIS_PASSWORD: "",
    FENCELINE_KEY_PREFIX: '"a"',
    FENCELINE_MAX_LEASES: "$(MAX)",
  };
  const args = ["serve", "--redis-url=redis://cache", "--key-prefix=a", "--max-leases=1"];
  expect(attempt(args, env).error).toBe("");
});

test.for([
  ['"shop"', "has quotes"],
  ["'shop'", "has quotes"],
  ["“shop”", "has quotes"],
  ['"shop" # ours', "has quotes"],
  ['""', "(has quotes|is empty)"],
  ["shop # ours", "has a comment"],
  ["shop\t#ours", "has a comment"],
  ["shop ; ours", "has a comment"],
  [`\${PREFIX:-shop}`, "has a variable"],
  ["shop-$(STAGE)", "has a variable"],
  ["shop_$STAGE", "has a variable"],
  ["$prefix", "has a variable"],
  ["shop\u200b", "has an invisible character"],
])("the key prefix %j is refused, as a variable and as a flag", ([value, cause]) => {
  expect(attempt(["serve", `--key-prefix=${value}`], url).error).toMatch(new RegExp(`--key-prefix ${cause}`));
  const { error } = attempt(["serve"], { ...url, FENCELINE_KEY_PREFIX: value });
  expect(error).toMatch(new RegExp(`FENCELINE_KEY_PREFIX ${cause}`));
});

test("white space around a key prefix keeps its old meaning in a variable, and is refused in a flag", () => {
  expect(attempt(["serve", "--key-prefix=shop\r"], url).error).toMatch(/--key-prefix .* white space/);
  expect(attempt(["serve"], { ...url, FENCELINE_KEY_PREFIX: " shop \r" }).flags.keyPrefix).toBe("shop");
});

test.for(["my shop", "shop#2", "app:$eu", "joe's", "库存"])("the key prefix %j stays as it is", (value) => {
  expect(attempt(["serve"], { ...url, FENCELINE_KEY_PREFIX: value }).flags.keyPrefix).toBe(value);
});

test.for(['"%"', "'%'\r", " % \r\n", "% # why", '"%"  # it\'s "so"'])(
  "any other variable may be %j",
  (form) => {
    const clean = {
      FENCELINE_REDIS_URL: "rediss://:pa#s$1@cache/2",
      FENCELINE_LISTEN: "[::1]:1",
      FENCELINE_MIN_REPLICAS: "1",
      FENCELINE_LONG_HOLD: "5m",
      FENCELINE_LOG_LEVEL: "warn",
      FENCELINE_WAIT_FOR_REDIS: "true",
      FENCELINE_ALLOW_UNAUTHENTICATED: "false",
      FENCELINE_REDIS_CA: "/etc/my ca.pem",
      FENCELINE_REDIS_TLS_NAME: "a,b",
    };
    const typed = Object.entries(clean).map(([name, value]) => [name, form.replace("%", () => value)]);
    const expected = attempt(["serve"], clean);
    expect(expected.flags.redisUrl).toBe(clean.FENCELINE_REDIS_URL);
    expect(attempt(["serve"], Object.fromEntries(typed))).toEqual(expected);
  },
);

test("a file whose name looks like a slip is still found", () => {
  const file = join(scratchFolder(), "$(ca) #1.pem");
  writeFileSync(file, "");
  expect(attempt(["serve"], { ...url, FENCELINE_REDIS_CA: file }).flags.redisCa).toBe(file);
});

test("a variable that may be somebody else's gets a warning", () => {
  const env = { FENCELINE_VERSION: "1", FENCELINE_TOKEN_FILE: "tokens", REDIS_URL: "redis://cache" };
  const { error, warnings } = attempt(["serve"], env);
  expect([error, ...warnings.map((warning) => warning.split(" ")[0])]).toEqual(["", ...Object.keys(env)]);
});

test("an unreadable file's path is shown only if it clearly is one", () => {
  const shown = (path) => cannotRead("--key", path, { code: "ENOENT" }).includes(path);
  expect(["/no/such.pem", "/etc/tokens"].filter(shown)).toHaveLength(2);
  const secrets = [secret, "/k3J9x", "/k3/J9x+w", "-----BEGIN KEY-----\nMII\n", "redis://:pw@cache/a.key"];
  expect(secrets.filter(shown)).toEqual([]);
});
