// Files that a flag names. People paste a key or a token in place of its path, so errors don't repeat it.
import { existsSync, readFileSync } from "node:fs";
import { dirname, sep } from "node:path";
import { getSystemErrorMap } from "node:util";
import { StartupError } from "../config.js";

export function readFlagFile(flag: string, path: string): Buffer {
  try {
    return readFileSync(path);
  } catch (error) {
    throw new StartupError(cannotRead(flag, path, error));
  }
}

export function cannotRead(flag: string, path: string, error: unknown): string {
  const cause = describeFileError(error);
  if (isSurelyPath(path)) return `cannot read ${flag} ${path} (${cause})`;
  return `cannot read ${flag} (${cause}): it takes a file's path, not the file's contents`;
}

/** Describes the error without the path, which Node's own message has. */
export function describeFileError(error: unknown): string {
  const { errno = 0, code = "unknown error" } = error as NodeJS.ErrnoException;
  return getSystemErrorMap().get(errno)?.join(": ") ?? code;
}

/** Base64 has slashes too, so a slash proves nothing unless it follows a real folder. */
export function isSurelyPath(text: string): boolean {
  if (/[\n=@:]/.test(text)) return false;
  const folder = dirname(text);
  return /\.(pem|crt|cer|key|txt)$/.test(text) || (folder !== "." && folder !== sep && existsSync(folder));
}
