// Reads flags and their environment variables.
import type { EventEmitter } from "node:events";
import { existsSync } from "node:fs";
import { type Command, InvalidArgumentError, Option } from "commander";
import { bare, isUnexpanded, switchValue } from "../common/typed-values.js";
import type { Address } from "../server/config.js";

/** A flag that can also be set as FENCELINE_<FLAG_IN_CAPS>. */
export function setting(flags: string, description: string): Option {
  const option = new Option(flags, description);
  option.env(`FENCELINE_${option.name().toUpperCase().replaceAll("-", "_")}`);
  return option.required ? option.argParser(text) : option;
}

/**
 * These say where the locks are. An earlier version may have stored locks under the value with its quotes,
 * so a gateway refuses such a value (serve/environment.ts), and doesn't read it as another.
 */
const literal = ["FENCELINE_KEY_PREFIX", "FENCELINE_DATA_DIR"];

/**
 * Reads the variables as a shell reads an env file, and removes those that are empty or say "false".
 * Commander would turn a switch on whenever its variable is set, even to "false".
 */
export function normalizeEnvironment(command: Command): void {
  for (const option of command.options) {
    const name = option.envVar;
    if (name === undefined) continue;
    const typed = process.env[name]?.trim() ?? "";
    const isExact = literal.includes(name) || (option.flags.endsWith("<file>") && existsSync(typed));
    const value = isExact ? typed : bare(typed);
    if (!isExact && isUnexpanded(value)) {
      // Commander emits this only if no flag overrides the variable.
      (command as Command & EventEmitter).prependListener(`optionEnv:${option.name()}`, () =>
        command.error(`error: ${name} has a variable that was not expanded: write its value`),
      );
    }
    if (value === "" || (option.isBoolean() && switchValue(value) === false)) delete process.env[name];
    else if (!option.isBoolean() || switchValue(value)) process.env[name] = value;
    else command.error(`error: ${name} must be true or false`);
  }
}

/** A secret has no flag, since flags show in the process list. It isn't trimmed: it may contain spaces. */
export function secret(name: string): string | undefined {
  return process.env[name]?.replace(/^\uFEFF|[\r\n]+$/g, "") || undefined;
}

/** An empty flag is most often an unset shell variable, and must not select a default. */
export function text(value: string): string {
  if (value.trim() === "") throw new InvalidArgumentError("It is empty.");
  // `--key-prefix $UNSET --redis-url=…` would take the second flag as the prefix.
  if (/^--[a-z]/.test(value)) throw new InvalidArgumentError("It is missing: the next word is another flag.");
  return value;
}

export function wholeNumber(min: number, max: number = Number.MAX_SAFE_INTEGER): (value: string) => number {
  return (value) => {
    const number = Number(value);
    if (/^\s*\d+\s*$/.test(value) && number >= min && number <= max) return number;
    const range = max === Number.MAX_SAFE_INTEGER ? `${min} or more` : `from ${min} to ${max}`;
    throw new InvalidArgumentError(`Give a whole number, ${range}.`);
  };
}

export function listenAddress(value: string): Address {
  const [, ipv6, host, port] = /^(?:\[([\w:.%-]+)\]|([\p{L}\w.-]+)):(\d+)$/u.exec(value.trim()) ?? [];
  const name = ipv6 ?? host;
  if (name === undefined || Number(port) > 65_535) {
    throw new InvalidArgumentError("Give HOST:PORT, such as 127.0.0.1:50051, 0.0.0.0:50051 or [::1]:50051.");
  }
  return { host: name, port: Number(port) };
}
