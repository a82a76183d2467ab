import { readFileSync } from "node:fs";
import { join } from "node:path";
import { marked, type Token } from "marked";
import { projectRoot } from "../gateway.js";

/** Every token of a page, nested ones included, in reading order. `page` is a path from the repository's root. */
export function tokensOf(page: string): Token[] {
  const tokens: Token[] = [];
  marked.walkTokens(marked.lexer(readFileSync(join(projectRoot, page), "utf8")), (token) => {
    tokens.push(token);
  });
  return tokens;
}

export function linksOf(page: string): string[] {
  return tokensOf(page).flatMap((token) =>
    token.type === "link" || token.type === "image" ? [token.href] : [],
  );
}

export function codeBlocks(page: string): string[] {
  return tokensOf(page).flatMap((token) => (token.type === "code" ? [token.text] : []));
}

/** The one code block of the page that contains `text`, pointed at the test's own gateway. */
export function example(page: string, text: string, gatewayAddress: string): string {
  const found = codeBlocks(page).filter((code) => code.includes(text));
  if (found.length !== 1) throw new Error(`${page} has ${found.length} code blocks with ${text}`);
  return found[0].replaceAll("127.0.0.1:50051", gatewayAddress);
}
