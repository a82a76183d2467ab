// Every relative link in the Markdown files, with anchors as GitHub makes them. Other sites are not asked.
import { existsSync, readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import GithubSlugger from "github-slugger";
import { Parser, TextRenderer } from "marked";
import { expect, test } from "vitest";
import { projectRoot } from "../framework/gateway.js";
import { linksOf, tokensOf } from "../framework/vitest/markdown.js";

const notOurs = /^(\..*|node_modules|dist|target|vendor|bench-results|release)$/;

function pagesIn(folder: string): string[] {
  return readdirSync(join(projectRoot, folder), { withFileTypes: true }).flatMap((entry) => {
    const path = join(folder, entry.name);
    if (entry.isDirectory()) return notOurs.test(entry.name) ? [] : pagesIn(path);
    return path.endsWith(".md") ? [path] : [];
  });
}

function anchorsOf(page: string): string[] {
  const slugger = new GithubSlugger();
  return tokensOf(page)
    .filter((token) => token.type === "heading")
    .map((heading) => slugger.slug(new Parser().parseInline(heading.tokens, new TextRenderer())));
}

function leadsSomewhere(page: string, link: string): boolean {
  const [path, anchor] = link.split("#").map(decodeURIComponent);
  const target = path ? join(dirname(page), path) : page;
  if (target.startsWith("..") || !existsSync(join(projectRoot, target))) return false;
  return anchor === undefined || anchorsOf(target).includes(anchor);
}

test.for(pagesIn("."))("the links of %s lead to a file and a heading", (page) => {
  const links = linksOf(page).filter((link) => !URL.canParse(link));
  expect(links.filter((link) => !leadsSomewhere(page, link))).toEqual([]);
});
