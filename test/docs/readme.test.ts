// The English examples run in test/extended/any-language and test/extended/spring.
import { expect, test } from "vitest";
import { codeBlocks } from "../framework/vitest/markdown.js";

const withoutShellComments = (code: string): string => code.replace(/ +# .*/g, "");

test("the Chinese README begins with the same examples as the English one", () => {
  const english = codeBlocks("README.md").map(withoutShellComments);
  const chinese = codeBlocks("README.zh-CN.md").map(withoutShellComments);
  expect(chinese.slice(0, english.length)).toEqual(english);
});
