// Why a file can't be read. People paste a key or a token in place of its path, so errors don't repeat it.
import { existsSync } from "node:fs";
import { dirname, sep } from "node:path";
import { getSystemErrorMap } from "node:util";

export function cannotRead(setting: string, path: string, error: unknown): string {
  const cause = describeFileError(error);
  if (isSurelyPath(path)) return `cannot read ${setting} ${path} (${cause})`;
  return `cannot read ${setting} (${cause}): it takes a file's path, not the file's contents`;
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
