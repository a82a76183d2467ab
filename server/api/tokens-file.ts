// One token to a line:   NAME  TOKEN  lock|force-release  PREFIX...
// No error quotes a line, since a token may be in the wrong column.
import { isUtf8 } from "node:buffer";
import { StartupError } from "../config.js";

export interface TokenEntry {
  line: number;
  name: string;
  token: string;
  mayForceRelease: boolean;
  prefixes: string[];
}

const minTokenLength = 16;

/** A variable that a shell, Helm, Ansible, Windows or the like should have replaced. */
const variable = /\$\{.*\}|^\$[({]|\$\(\w+\)|^\{\{|\{\{.*\}\}|^<%|^\$[A-Z_]{2}|%[A-Z_][A-Z\d_]+%|<[\w-]+>/;
/** More forms that stand for a secret. They could begin a lock's name, but are no random token. */
const placeholders = [
  variable,
  /^\$(env:)?[a-z_]\w*$/i,
  /^(__[a-z\d_.-]+__|[%@#]?[[{(<]+[\w.:/-]+[\]})>]+[%@#]?|([%@])[\w.-]+\2|ENC[[(].*)$/i,
  /^(vault|op|ref\+\w+|ssm|sm|env|file|arn):/i,
  /(change|replace)[_-]?(me|this|with)|your[_-]\w*(token|secret)|(token|secret)[_-](goes[_-])?here|placeholder/i,
];

/** Says what is wrong with a token, without quoting it. Anyone could guess one that a template left behind. */
export function faultOfToken(token: string): string | undefined {
  if (/^(["'`“‘]).*["'`”’][,;]?$/.test(token)) return "has quotes around it; remove them";
  if (placeholders.some((pattern) => pattern.test(token)))
    return "looks like a placeholder that was not filled in";
  // An HTTP header carries these characters unchanged.
  if (token.length < minTokenLength || !/^[!-~]+$/.test(token))
    return `must be ${minTokenLength} or more printable ASCII characters without spaces`;
  return undefined;
}

interface Field {
  text: string;
  quoted: boolean;
}

export function parseTokensFile(bytes: Buffer): TokenEntry[] {
  if (!isUtf8(bytes) || bytes.includes(0)) throw new StartupError("it is not UTF-8 text; save it as UTF-8");
  const entries = new Map<string, TokenEntry>();
  for (const [index, text] of bytes
    .toString()
    .split(/\r\n?|\n/)
    .entries()) {
    const line = index + 1;
    try {
      const fields = fieldsOf(text);
      if (fields.length === 0) continue;
      const entry = entryOf(fields, line);
      const earlier = entries.get(entry.token);
      if (earlier) throw new Error(`the token is also on line ${earlier.line}; give each its own`);
      entries.set(entry.token, entry);
    } catch (error) {
      throw new StartupError(`line ${line}: ${(error as Error).message}`);
    }
  }
  return [...entries.values()];
}

/** `\s` also matches a byte order mark and a no-break space. */
function fieldsOf(line: string): Field[] {
  const fields: Field[] = [];
  for (const [field, quoted, bare] of line.matchAll(/"([^"]*)"(?!\S)|(\S+)/g)) {
    if (beginsComment(field, fields.length)) break;
    if (bare !== undefined && /["“”]|^['‘]/.test(bare)) {
      throw new Error('quotes must be straight double ones, around a whole field: "like this"');
    }
    fields.push({ text: quoted ?? bare ?? "", quoted: quoted !== undefined });
  }
  return fields;
}

/** A token in Base64 or a prefix may start with // or --, so after the name these must stand alone. */
function beginsComment(field: string, index: number): boolean {
  return /^[#＃]|^(\/\/+|--+|;+)$/.test(field) || (index === 0 && /^(\/\/|--|;)/.test(field));
}

/** Other languages' comments. Their words would become prefixes, or a line that was disabled would stay. */
const foreignComment = /^(\/[/*]|--|<!--|\(|[—–（]|::|(rem|[-%!|<=>]+)$)/i;

function entryOf([name, token, permission, ...prefixes]: Field[], line: number): TokenEntry {
  if (name && !name.quoted && (foreignComment.test(name.text) || /^[%!]/.test(name.text)))
    throw new Error("begin a comment with #");
  if (!name || !token || !permission || prefixes.length === 0) {
    throw new Error("expected NAME TOKEN PERMISSION PREFIX..., with spaces between them; * is every name");
  }
  const fault = faultOfToken(token.text);
  if (fault) throw new Error(`the second field, the token, ${fault}`);
  const mayForceRelease = /^force-release$/i.test(permission.text);
  if (!mayForceRelease && !/^lock$/i.test(permission.text)) {
    throw new Error("the third field, the permission, must be lock or force-release");
  }
  return { line, name: name.text, token: token.text, mayForceRelease, prefixes: prefixes.map(prefixOf) };
}

function prefixOf({ text, quoted }: Field): string {
  if (text === "") throw new Error("a prefix is empty; write * for every name");
  if (quoted) return text;
  if (variable.test(text))
    throw new Error("a prefix looks like a placeholder that was not filled in; quote it if it is meant");
  if (foreignComment.test(text))
    throw new Error("begin a comment with #, or quote a prefix that looks like one");
  if (/^force-release$/i.test(text))
    throw new Error("force-release goes in the third field, in place of lock");
  const prefix = text.replace(/\*$/, "");
  if (/[*,;]/.test(prefix)) {
    throw new Error(
      "put spaces between prefixes, and * only at the end of one; quote a prefix that holds * , or ;",
    );
  }
  return prefix;
}
