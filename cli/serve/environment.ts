// Refuses variables that are clearly mistakes. If a gateway took an empty or misspelt variable as unset,
// it could grant locks that other gateways have granted, or let anybody in.
import type { Command } from "commander";
import { distance } from "fastest-levenshtein";
import { bare, slipIn } from "../../common/typed-values.js";
import { connectionOptions } from "../connection.js";
import { escapeControls } from "../messages.js";
import { secret } from "../options.js";
import { startingEnvironment } from "../startup.js";

const redisSecrets = [
  "FENCELINE_REDIS_PASSWORD",
  "FENCELINE_SENTINEL_USERNAME",
  "FENCELINE_SENTINEL_PASSWORD",
];
const secrets = ["FENCELINE_AUTH_TOKEN", "FENCELINE_ADMIN_TOKEN", ...redisSecrets];

/** If one of these were taken as unset, the gateway would use other locks, or less protection. */
const neverEmpty = [
  "FENCELINE_REDIS_URL",
  "FENCELINE_KEY_PREFIX",
  "FENCELINE_MIN_REPLICAS",
  "FENCELINE_TLS_CERT",
  "FENCELINE_TLS_KEY",
  "FENCELINE_TLS_CLIENT_CA",
];

/** What Kubernetes sets for each Service in the namespace, beside NAME_PORT=tcp://… */
const kubernetesServiceVariable =
  /_(SERVICE_HOST|SERVICE_PORT(_\w+)?|PORT_\d+_(TCP|UDP|SCTP)(_(PROTO|PORT|ADDR))?)$/;
/** The Spring Boot starter's properties. TLSCA is one, but TLS_CA may be a typo for TLS_CLIENT_CA. */
const springStarterVariable =
  /^FENCELINE_(TLSCA|TLS_?IDENTITY_\w+|ALLOW_?PLAINTEXT_?TOKEN|(LOCK_?REGISTRY|SHEDLOCK)_PREFIX|OWNER|TTL|RETRY_?FOR|IGNORE_?TRANSACTIONS)$/;
const affectsSafety =
  /REDIS|VALKEY|SENTINEL|CLUSTER|REPLICA|PREFIX|NAMESPACE|UR[LI]$|DSN|DB$|DATABASE|AUTH|TOKEN|PASS|SECRET|TLS|SSL|CERT|KEY|CA(FILE)?$/;
const prefix = "FENCELINE";
const maxTypos = 2;
const correctIt = "correct it. If an earlier version ran with it, first move its locks as CHANGELOG.md says";

/** Ends the command if a mistake affects safety. Returns a warning for each other doubtful variable. */
export function checkEnvironment(
  command: Command,
  environment: Map<string, string> = startingEnvironment(),
): string[] {
  const refuse = (why: string): never => command.error(`error: ${escapeControls(why)}`);
  const isEmpty = (name: string): boolean => {
    const value = environment.get(name);
    return value !== undefined && (secrets.includes(name) ? value.trim() : bare(value)) === "";
  };
  const flags = command.opts();
  const given = (name: string): boolean => {
    const option = command.options.find(({ envVar }) => envVar === name);
    if (!option) return environment.has(name) && !isEmpty(name);
    return ["cli", "env"].includes(command.getOptionValueSource(option.attributeName()) ?? "");
  };

  const gateway = command.parent?.commands.find((each) => each.name() === "serve") ?? command;
  const known = [...gateway.options, ...command.options]
    .flatMap(({ envVar }) => envVar ?? [])
    .concat(secrets);
  const clientVariables = connectionOptions().map(({ envVar }) => envVar);
  clientVariables.push("FENCELINE_TOKEN", "FENCELINE_FENCING_TOKEN");
  const warnings: string[] = [];
  for (const [name, value] of environment) {
    if (known.includes(name) || clientVariables.includes(name) || name.startsWith(`${prefix}_TEST_`))
      continue;
    if (springStarterVariable.test(name)) continue;
    if (
      kubernetesServiceVariable.test(name) ||
      (name.endsWith("_PORT") && /^(tcp|udp|sctp):\/\//.test(value))
    )
      continue;
    const letters = lettersOf(name);
    if (![-1, 0, 1].some((n) => distance(letters.slice(0, prefix.length + n), prefix) <= maxTypos)) continue;
    const distanceTo = (other: string): number => distance(letters, lettersOf(other));
    const nearest = known.reduce((best, other) => (distanceTo(other) < distanceTo(best) ? other : best));
    // Show only the first word, since `export "NAME SECRET"=` puts a secret into the name.
    const unknown = `${/^\s*[\w.-]*/.exec(name)?.[0]} is not a variable of Fenceline's`;
    if (distanceTo(nearest) <= maxTypos) refuse(`${unknown}: did you mean ${nearest}?`);
    if (affectsSafety.test(letters) || /^\s*(redis|valkey)[\w+]*:\/\//i.test(value)) {
      refuse(`${unknown}: unset it, or correct it (see fenceline ${command.name()} --help)`);
    }
    warnings.push(`${unknown}, and is ignored`);
  }

  for (const { long = "", envVar = "" } of command.options) {
    if (environment.has(`npm_config_${long.slice(2).replaceAll("-", "_")}`) && !given(envVar)) {
      refuse(`npm took ${long} for itself: put two dashes before the flags, as in npm start -- ${long}`);
    }
  }

  const hasTokens = given("FENCELINE_AUTH_TOKEN") || given("FENCELINE_TOKENS_FILE");
  const required = [
    ...neverEmpty,
    ...(hasTokens ? [] : ["FENCELINE_AUTH_TOKEN", "FENCELINE_ADMIN_TOKEN", "FENCELINE_TOKENS_FILE"]),
    ...(/^\s*rediss/i.test(flags.redisUrl ?? "") ? ["FENCELINE_REDIS_CA"] : []),
    ...(flags.redisUrl ? [] : known.filter((name) => /REDIS|SENTINEL|DATA_DIR/.test(name))),
  ];
  const empty = required.find((name) => isEmpty(name) && !given(name));
  if (empty) refuse(`${empty} is empty: give it a value, or unset it`);

  const prefixSlip = slipIn(flags.keyPrefix);
  if (prefixSlip) {
    const source =
      command.getOptionValueSource("keyPrefix") === "env" ? "FENCELINE_KEY_PREFIX" : "--key-prefix";
    refuse(`${source} ${prefixSlip}, so other gateways may use other locks: ${correctIt}`);
  }

  if (command !== gateway) return warnings;
  // A flag stays as it is, so that any folder can be named.
  if (!flags.redisUrl && command.getOptionValueSource("dataDir") !== "cli") {
    const name = flags.dataDir ? "FENCELINE_DATA_DIR" : "XDG_STATE_HOME";
    const folder: string = flags.dataDir ?? environment.get(name) ?? "";
    const slip = folder.startsWith("~") ? "has a ~ that was not expanded" : slipIn(folder);
    if (slip) refuse(`${name} ${slip}, so it may name the wrong folder: ${correctIt}`);
  }
  const meantForClients = (names: string[], lacks: string): void => {
    for (const name of names.filter(given))
      warnings.push(`${name} is for clients: this gateway has no ${lacks}`);
  };
  if (!hasTokens && !given("FENCELINE_ADMIN_TOKEN"))
    meantForClients(["FENCELINE_TOKEN", "FENCELINE_TOKEN_FILE"], "tokens");
  if (!flags.tlsCert) meantForClients(["FENCELINE_TLS", "FENCELINE_CERT", "FENCELINE_KEY"], "TLS");
  if (!flags.redisUrl && given("REDIS_URL"))
    warnings.push("REDIS_URL is ignored: Fenceline reads FENCELINE_REDIS_URL");
  return warnings;
}

/**
 * A password may really have quotes, so it is sent as it is. If Redis then refuses it, this adds the
 * likely cause to the error.
 */
export function withPasswordSlips(error: string): string {
  if (!/WRONGPASS|NOAUTH|AUTH /.test(error)) return error;
  const causes = redisSecrets.flatMap((name) => {
    const slip = slipIn(secret(name) ?? "");
    return slip ? `${name} ${slip}, and was sent like that` : [];
  });
  return [error, ...causes].join("; ");
}

function lettersOf(name: string): string {
  return name.toUpperCase().replace(/[^A-Z0-9]/g, "");
}
