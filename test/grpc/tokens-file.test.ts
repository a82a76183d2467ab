import { createHash } from "node:crypto";
import fc from "fast-check";
import { expect, test } from "vitest";
import { Credentials } from "../../server/api/auth.js";
import { parseTokensFile } from "../../server/api/tokens-file.js";

const [first, second] = ["secret-0123456789abcdef", "secret-fedcba98+/#76543210=="];
const clean = `# name token permission prefixes
checkout ${first} lock stock: 库存

oncall ${second} force-release *
`;
const parse = (text) => parseTokensFile(Buffer.from(text));
const entries = [
  { line: 2, name: "checkout", token: first, mayForceRelease: false, prefixes: ["stock:", "库存"] },
  { line: 4, name: "oncall", token: second, mayForceRelease: true, prefixes: [""] },
];

test.each([
  ["as documented", clean],
  ["with CRLF", clean.replaceAll("\n", "\r\n")],
  ["with CR", clean.replaceAll("\n", "\r")],
  ["with a byte order mark", `\uFEFF${clean}`],
  ["without a last newline", clean.trimEnd()],
  ["with tabs and indents", clean.replaceAll(" ", " \t").replaceAll("\n", " \n  ")],
  ["with no-break spaces", clean.replaceAll(" ", "\u00a0")],
  ["with permissions in capitals", clean.replace("lock", "LOCK").replace("force-release", "Force-Release")],
  ["with a comment after a line", clean.replace("库存", '库存 # the "shop"')],
  ...["//", "--", ";", "＃"].flatMap((mark) => [
    [`with a ${mark} comment after a line`, clean.replace("库存", `库存 ${mark} the shop's`)],
    [`with a line that ${mark} disables`, clean.replace("\n\n", `\n${mark}old ${first}x lock *\n`)],
  ]),
  ["with a star after a prefix", clean.replace("stock:", "stock:*")],
  ["with a quoted token", clean.replace(first, `"${first}"`)],
])("reads a file %s", (_, text) => {
  expect(parse(text)).toEqual(entries);
});

test("takes a quoted prefix literally", () => {
  expect(parse(`a ${first} lock "a b" "*" "#x" "p,q"`)[0].prefixes).toEqual(["a b", "*", "#x", "p,q"]);
});

test("lets one name have two tokens, for a rotation", () => {
  expect(parse(`a ${first} lock *\na ${second} lock *`)).toHaveLength(2);
});

test("takes random tokens, whatever they start with, and prefixes that are paths or hash tags", () => {
  const token = fc
    .tuple(fc.constantFrom("", "//", "--", "__"), fc.nat(), fc.constantFrom("hex", "base64", "base64url"))
    .map(([start, seed, form]) => start + createHash("sha256").update(`${seed}`).digest(form));
  const prefixes = ["/", "/jobs/", "https://", "{shop}:", ":1:", "order#"];
  fc.assert(
    fc.property(token, (token) => {
      expect(parse(`a ${token} lock ${prefixes.join(" ")}`)).toMatchObject([{ token, prefixes }]);
    }),
    { seed: 20_250_301, numRuns: 500 },
  );
});

const placeholders = [
  `\${CHECKOUT_TOKEN}`,
  `\${TOKEN}`,
  `shop-\${TOKEN:-a-default}`,
  "$CHECKOUT_LOCK_TOKEN",
  "$checkoutLockToken",
  "$(CHECKOUT_TOKEN)",
  "{{.Values.checkoutToken}}",
  "{{ checkout_token }}",
  "{checkout_lock_token}",
  "%CHECKOUT_LOCK_TOKEN%",
  "@checkout.lock.token@",
  "__CHECKOUT_TOKEN__",
  "<%=checkout_token%>",
  "<the-checkout-token>",
  "vault:kv/data/shop#token",
  "REPLACE_ME_WITH_A_TOKEN",
  "your-token-goes-here",
];

test.each([
  ["authToken", "FENCELINE_AUTH_TOKEN"],
  ["adminToken", "FENCELINE_ADMIN_TOKEN"],
])("refuses a placeholder or quotes as the %s", (setting, variable) => {
  const using = (token) => () => new Credentials({ allowUnauthenticated: false, [setting]: token });
  for (const token of placeholders) expect(using(token)).toThrow(`${variable} looks like a placeholder`);
  for (const quote of `"'`) expect(using(quote + first + quote)).toThrow(`${variable} has quotes`);
  expect(using(`${first} # a comment`)).toThrow(/without spaces/);
});

test.each([
  ["a token alone", second, /expected NAME TOKEN PERMISSION PREFIX/],
  ["no prefix", `a ${second} lock`, /expected NAME TOKEN PERMISSION PREFIX/],
  ["commas between fields", `a,${second},lock,*`, /with spaces between them/],
  ["no permission", `a ${second} stock: order:`, /must be lock or force-release/],
  ["the token before the name", `${second} a lock *`, /the token, must be 16 or more/],
  ["a token that no header can carry", `a ${second}é lock *`, /printable ASCII/],
  ["commas between prefixes", `a ${second} lock stock:,order:`, /spaces between prefixes/],
  ["a star inside a prefix", `a ${second} lock stock:*:eu`, /only at the end/],
  ["an empty prefix", `a ${second} lock ""`, /write \* for every name/],
  ["an open quote", `a ${second} lock "a b`, /quotes/],
  ["single quotes", `a ${second} lock 'a b'`, /quotes/],
  ["curly quotes", `a ${second} lock “a b”`, /quotes/],
  ["the permission among the prefixes", `a ${second} lock stock: force-release`, /third field/],
  ...placeholders.map((token) => [token, `a ${token} lock *`, /the token, looks like a placeholder/]),
  ["a quoted placeholder", `a "${placeholders[0]}" lock *`, /placeholder/],
  ["a token in backquotes", `a \`${second}\` lock *`, /quotes/],
  ...[`\${ENV}:stock`, "$ENV:", "stock:{{env}}", "%ENV%:", "<prefix>"].map((prefix) => [
    `the prefix ${prefix}`,
    `a ${second} lock ${prefix}`,
    /a prefix looks like a placeholder/,
  ]),
  ...["//note", "/* a note */", "<!-- a note -->", "(a note)", "- a note", "% a note", "REM a note"].map(
    (comment) => [`the comment ${comment}`, `a ${second} lock stock: ${comment}`, /begin a comment with #/],
  ),
  ...["/*", "<!--", "%", "!"].map((mark) => [`a line after ${mark}`, `${mark}a ${second} lock *`, /with #/]),
  ["a token used twice", `b ${first} force-release *`, /also on line 1/],
])("refuses %s, naming the line and no token", (_, line, cause) => {
  const parsing = () => parse(`a ${first} lock *\n${line}`);
  expect(parsing).toThrow(/^line 2: /);
  expect(parsing).toThrow(cause);
  expect(parsing).not.toThrow(/secret/);
});

test.each(["utf16le", "latin1"])("refuses a file in %s", (encoding) => {
  expect(() => parseTokensFile(Buffer.from(`a ${first} lock café:`, encoding))).toThrow(/save it as UTF-8/);
});
