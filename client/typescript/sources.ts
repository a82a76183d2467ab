// Where a token or a PEM text comes from: the caller's own value, or a file that may be replaced.
import { readFileSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { cannotRead } from "../../common/file-errors.js";
import { invalid } from "./errors.js";
import { pathVariable } from "./variables.js";

export interface Source {
  /** The newest good value. */
  read(): string;
  /** Why the last reading had to keep an earlier value. */
  readonly problem?: string | undefined;
}

/** Returns the clean value. Its error's message follows the setting's name, and never repeats the text. */
export type Parse = (text: string) => string;

export function fixedSource(setting: string, text: string, parse: Parse): Source {
  try {
    const value = parse(text);
    return { read: () => value };
  } catch (error) {
    throw invalid(`${setting} ${(error as Error).message}`);
  }
}

/** The file that the option names, or else the variable. */
export function fileSource(
  option: string,
  path: string | undefined,
  variable: string,
  parse: Parse,
): Source | undefined {
  if (path == null) {
    const defaultPath = pathVariable(variable);
    return defaultPath === undefined ? undefined : new FollowedFile(variable, defaultPath, parse);
  }
  if (typeof path !== "string" || path === "") throw invalid(`${option} must be a file's path`);
  return new FollowedFile(option, path, parse);
}

class FollowedFile implements Source {
  problem: string | undefined;
  readonly #setting: string;
  readonly #path: string;
  /** The process may change its directory. */
  readonly #absolutePath: string;
  readonly #parse: Parse;
  /** A second reading of a pipe would hang, or take somebody else's input. */
  readonly #isFollowed: boolean;
  #value = "";

  constructor(setting: string, path: string, parse: Parse) {
    this.#setting = setting;
    this.#path = path;
    this.#absolutePath = resolve(path);
    this.#parse = parse;
    const problem = this.#load();
    if (problem) throw invalid(problem);
    this.#isFollowed = statSync(path, { throwIfNoEntry: false })?.isFile() ?? true;
  }

  read(): string {
    if (this.#isFollowed) this.problem = this.#load();
    return this.#value;
  }

  /** Returns the problem, if there is one. */
  #load(): string | undefined {
    let text: string;
    try {
      // Not in the thread pool, which look-ups that hang may have filled.
      const bytes = readFileSync(this.#absolutePath);
      // Windows PowerShell's `>` writes UTF-16.
      text = bytes.toString(bytes[0] === 0xff && bytes[1] === 0xfe ? "utf16le" : "utf8");
    } catch (error) {
      return cannotRead(this.#setting, this.#path, error);
    }
    try {
      if (text.trim() === "") throw new Error("is empty");
      this.#value = this.#parse(text);
      return undefined;
    } catch (error) {
      return `cannot use ${this.#setting} ${this.#path}: it ${(error as Error).message}`;
    }
  }
}
