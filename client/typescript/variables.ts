// The client's environment variables, read as the command reads them. An empty one counts as unset.
import { existsSync } from "node:fs";
import { bare, isUnexpanded, switchValue } from "../../common/typed-values.js";
import { invalid } from "./errors.js";

export function variable(name: string): string | undefined {
  const value = bare(process.env[name] ?? "");
  if (isUnexpanded(value)) throw invalid(`${name} has a variable that was not expanded: write its value`);
  return value || undefined;
}

export function pathVariable(name: string): string | undefined {
  const typed = process.env[name]?.trim();
  return typed && existsSync(typed) ? typed : variable(name);
}

export function switchVariable(name: string): boolean {
  const isOn = switchValue(variable(name) ?? "");
  if (isOn === undefined) throw invalid(`${name} must be true or false`);
  return isOn;
}
