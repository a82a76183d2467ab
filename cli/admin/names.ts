// Prints a lock's name so that it names the same lock when it is pasted into a command.
import type { LockClient, LockInfo } from "../../client/typescript/index.js";

/** What a terminal doesn't show, or shows as a space. */
const unseen = /(?! )[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}]/u;
/** No shell gives these characters a meaning. */
const plain = /^(?![#=])[\w@%+=:,./#\P{ASCII}-]+$/u;
/** Quotes don't help here: a command reads a leading dash as a flag, and no argument can hold a NUL. */
const unpassable = /^-|\0/;

/** Quotes the name as a shell does, if it needs that. */
export function printName(name: string): string {
  if (!unpassable.test(name) && !unseen.test(name) && !name.includes("'")) {
    return plain.test(name) ? name : `'${name}'`;
  }
  const escaped = [...name].map((character) =>
    unseen.test(character) || /['"\\$`!]/.test(character)
      ? Buffer.from(character).toString("hex").replace(/../g, "\\x$&")
      : character,
  );
  const quoted = `$'${escaped.join("")}'`;
  // The shell removes only the outer quotes, and `inspectTyped` reads the rest.
  return unpassable.test(name) ? `"${quoted}"` : quoted;
}

/** For a sentence, where even a plain name stands in quotes. */
export function quoteName(name: string): string {
  const printed = printName(name);
  return printed === name ? `"${name}"` : printed;
}

/** Also takes a printed name whose quotes no shell has removed, unless a lock has exactly that text as its name. */
export async function inspectTyped(client: LockClient, typed: string): Promise<LockInfo> {
  const name = unquote(typed);
  if (name === undefined) return client.inspect(typed);
  // With its quotes, the text may be too long for a name, or outside the token's prefixes.
  const exact = await client.inspect(typed).catch((error) => {
    if (error.code !== "INVALID_ARGUMENT" && error.code !== "PERMISSION_DENIED") throw error;
  });
  return exact && exact.holderCount + exact.waiters > 0 ? exact : client.inspect(name);
}

function unquote(typed: string): string | undefined {
  const [, , escaped, literal] = /^(?:("?)\$'([^']+)'\1|'([^']+)')$/.exec(typed) ?? [];
  const decode = (bytes: string): string => Buffer.from(bytes.replaceAll("\\x", ""), "hex").toString();
  const name = escaped?.replace(/(\\x[\da-f]{2})+/g, decode) ?? literal;
  return name && [typed, `"${typed}"`].includes(printName(name)) ? name : undefined;
}
