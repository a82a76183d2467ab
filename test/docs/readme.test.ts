// The English examples run in test/extended and in the PHP client's tests.
import { expect, test } from "vitest";
import { codeBlocks, linksOf, tokensOf } from "../framework/vitest/markdown.js";

const withoutShellComments = (code: string): string => code.replace(/ +# .*/g, "");

/** Each heading, paragraph, list and table, with how many items it has and the figures that it gives. */
function outline(page: string) {
  return tokensOf(page)
    .filter(({ type }) => ["heading", "paragraph", "list", "table"].includes(type))
    .map(({ type, raw, items, rows }) => [
      type,
      (items ?? rows)?.length,
      raw.match(/\d[\d,.]*\d|\d/g)?.sort(),
    ]);
}

test.for([
  ["examples", (page) => codeBlocks(page).map(withoutShellComments)],
  ["links", (page) => linksOf(page).filter((link) => !link.startsWith("README"))],
  ["outline and figures", outline],
])("both READMEs have the same %s", ([, read]) => {
  expect(read("README.zh-CN.md")).toEqual(read("README.md"));
});
