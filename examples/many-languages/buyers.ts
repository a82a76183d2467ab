// The buyer processes. Each takes the gateways, the stock's port and its script as arguments.
//
// Each line of input is an order for one item: "buy", or "hold", which prints "holding FENCING_TOKEN"
// between the read and the write, and waits there for "go on". For each order a buyer prints
// "sold", "sold out" or "fenced"; then "lost" if its lease ended too soon; then "done".
import { readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";
import { cleanEnvironment, projectRoot } from "../../test/framework/gateway.js";
import { maven } from "../../test/framework/maven.js";
import { build, Process, until } from "../../test/framework/processes.js";
import { stockScriptPath } from "../flash-sale/stock.js";

const folder = join(projectRoot, "examples/many-languages");

export class Buyer extends Process {
  #orders = 0;

  constructor(
    readonly language: string,
    command: string,
    args: readonly string[],
  ) {
    super(command, args, { stdio: "pipe", env: cleanEnvironment() });
    this.child.stdin?.on("error", () => {}); // The next wait reports its death, with its output.
  }

  order(count: number, order: "buy" | "hold" = "buy"): void {
    this.#orders += count;
    this.child.stdin?.write(`${order}\n`.repeat(count));
  }

  /** Stops it between a read and a write, and returns its fencing token. */
  async hold(): Promise<number> {
    const from = this.output.length;
    this.order(1, "hold");
    const [, token] = await this.#until(() => /^holding (\d+)\n/m.exec(this.output.slice(from)), "hold");
    return Number(token);
  }

  goOn(): void {
    this.child.stdin?.write("go on\n");
  }

  async idle(): Promise<void> {
    await this.#until(() => this.count("done") === this.#orders, "finish its orders");
  }

  count(outcome: "sold" | "sold out" | "fenced" | "lost" | "done"): number {
    return this.output.split("\n").filter((line) => line === outcome).length;
  }

  #until<T>(condition: () => T, what: string): Promise<NonNullable<Exclude<T, false>>> {
    return until(
      () => {
        if (!this.alive) throw new Error(`the ${this.language} buyer failed:\n${this.output.slice(-4_000)}`);
        return condition();
      },
      `the ${this.language} buyer to ${what}`,
      60_000,
    );
  }
}

/** Installs the Java client in the local Maven repository. The rest goes into each buyer's `target` folder. */
export async function buildBuyers(): Promise<void> {
  await maven(join(projectRoot, "client/java"), "install", "-pl", "client", "-am");
  await maven(join(folder, "java"), "compile", "dependency:build-classpath");
  await build(join(folder, "go"), "go", "build", "-o", "target/buyer", ".");
  await build(join(folder, "python"), "python3", "-m", "venv", "target");
  await build(join(folder, "python"), "target/bin/pip", "install", "redis", "-e", "../../../client/python");
}

export function startBuyers(gateways: readonly string[], stockPort: number): Buyer[] {
  const args = [gateways.join(","), `${stockPort}`, stockScriptPath];
  const target = join(folder, "java/target");
  const classpath = join(target, "classes") + delimiter + readFileSync(join(target, "classpath"), "utf8");
  return [
    new Buyer("PHP", "php", [join(folder, "php/main.php"), ...args]),
    new Buyer("Java", "java", ["-classpath", classpath, "shop.Buyer", ...args]),
    new Buyer("TypeScript", process.execPath, [fileURLToPath(new URL("buyer.js", import.meta.url)), ...args]),
    new Buyer("Python", join(folder, "python/target/bin/python"), [join(folder, "python/buyer.py"), ...args]),
    new Buyer("Go", join(folder, "go/target/buyer"), args),
  ];
}
