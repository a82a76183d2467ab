// What npm runs before it packs `fenceline-client`.
import { cpSync, rmSync } from "node:fs";
import { compile, isCompiled } from "./steps/compile.mjs";
import { installPackages } from "./steps/packages.mjs";

installPackages();
if (!isCompiled()) compile();
rmSync("client/npm/dist", { recursive: true, force: true });
for (const path of ["LICENSE", "dist/client", "dist/common", "dist/commonjs", "dist/proto"]) {
  cpSync(path, `client/npm/${path}`, { recursive: true });
}
