// What env files and templates leave in a value. A shell removes quotes and comments, but Docker's
// --env-file and Kubernetes keep them. So one line of a file can reach two gateways as two values.

const reference = /\$\{\w[^}]*\}|\$\([A-Za-z_][^)]*\)|(?<![A-Za-z\d])\$[A-Z_][A-Z\d_]{2,}\b|^\$\w+|^%\w+%/;

const slips: [RegExp, string][] = [
  [/^\s*["'`‘“]|["'`’”]\s*$/, "has quotes around it"],
  [/^\s*#|\s(#|;|\/\/)/, "has a comment in it"],
  [reference, "has a variable that was not expanded"],
  [/^\s|\s$/, "begins or ends with white space"],
  [/[\p{Cc}\p{Cf}]/u, "has an invisible character"],
];

/** Says what is probably not meant to be a part of this value. It never repeats the value. */
export function slipIn(value: string): string | undefined {
  return slips.find(([pattern]) => pattern.test(value))?.[1];
}

export function isUnexpanded(value: string): boolean {
  return reference.test(value);
}

/** The value without its quotes, its comment and the white space around it. */
export function bare(value: string): string {
  const quoted = /^\s*(["'])(.*?)\1\s*(#.*\s*)?$/.exec(value);
  return (quoted?.[2] ?? value.replace(/(^|\s)#.*/, "")).trim();
}

/** Undefined if the value says neither yes nor no. An empty one says no. */
export function switchValue(value: string): boolean | undefined {
  if (/^(true|1|yes|on)$/i.test(value)) return true;
  return /^(false|0|no|off|)$/i.test(value) ? false : undefined;
}
