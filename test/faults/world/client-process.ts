import { EventEmitter, once } from "node:events";
import { join } from "node:path";
import { cleanEnvironment } from "../../framework/gateway.js";
import { Process, until } from "../../framework/processes.js";
import {
  batching,
  type ClientPlan,
  type FromClient,
  type Request,
  type ToClient,
} from "../client/messages.js";
import { type Attempt, now } from "../history.js";
import type { Recorder } from "./recorder.js";

let nextId = 0;

/** A world's handle on one of its clients. */
export class ClientProcess {
  process!: Process;
  private readonly answers = new EventEmitter();
  // The callback ignores the error if the process has just been killed.
  private readonly send = batching<ToClient>((messages) => this.process.child.send(messages, () => {}));
  private lives = 0;

  constructor(
    private readonly plan: Omit<ClientPlan, "life">,
    private readonly recorder: Recorder,
    /** The checkout whose build it runs. */
    private readonly root: string,
  ) {}

  get index(): number {
    return this.plan.index;
  }

  get language(): ClientPlan["language"] {
    return this.plan.language;
  }

  async launch(): Promise<void> {
    const plan: ClientPlan = { ...this.plan, life: `${this.index}.${this.lives++}` };
    const program = join(this.root, "dist/test/faults/client/main.js");
    this.process = new Process(process.execPath, [program, JSON.stringify(plan)], {
      stdio: ["ignore", "pipe", "pipe", "ipc"],
      env: cleanEnvironment(),
      detached: this.language !== undefined, // A process group, so that a signal can reach its drivers too.
    });
    const kill = (): void => this.signal("SIGKILL");
    process.once("exit", kill);
    void this.process.exited.then(() => process.off("exit", kill));
    let ready = false;
    const hear = (message: FromClient): void => {
      if (message.type === "ready") ready = true;
      else if (message.type === "attempt") this.recorder.note(message.attempt);
      else if (message.type === "waiters") this.answers.emit(message.id, message.count);
      else this.send({ type: "value", id: message.id, value: this.recorder.access(message) });
    };
    this.process.child.on("message", (messages: FromClient[]) => messages.forEach(hear));
    await until(() => ready || this.assertAlive(), `client ${this.index} to start`, 60_000);
  }

  assertAlive(): void {
    if (!this.process.alive) throw new Error(`client ${this.index} ended by itself:\n${this.process.output}`);
  }

  async stop(signal: "SIGKILL" | "SIGTERM"): Promise<void> {
    const signalledAt = now();
    if (signal === "SIGKILL") this.signal(signal);
    await this.process.kill(signal);
    this.recorder.died(this.index, signalledAt);
  }

  /** Reaches the client and its drivers. */
  signal(signal: NodeJS.Signals): void {
    const { child } = this.process;
    const isRunning = child.exitCode === null && child.signalCode === null;
    if (this.language && isRunning) process.kill(-(child.pid as number), signal);
    else child.kill(signal);
  }

  /** Asks for a lock, to be held until `release`. The attempt fills in as the client reports on it. */
  take(request: Request): Attempt {
    const { name, maxHolders, ttlMs, gateway } = request;
    const asked = { name, maxHolders, ttlMs, gateway };
    const attempt: Attempt = { ...asked, id: `probe.${nextId++}`, client: this.index, askedAt: now() };
    this.recorder.attempts.set(attempt.id, attempt);
    this.send({ type: "take", id: attempt.id, request });
    return attempt;
  }

  /** If it is still waiting, it will release as soon as it is granted. */
  release({ id }: Attempt): void {
    this.send({ type: "release", id });
  }

  hangUp({ id }: Attempt): void {
    this.send({ type: "hang-up", id });
  }

  /** Cuts short the workload's present holds. */
  finishWork(): void {
    this.send({ type: "finish-work" });
  }

  async waiters(name: string): Promise<number> {
    const id = `question.${nextId++}`;
    this.send({ type: "count-waiters", id, name });
    const [count] = await once(this.answers, id, { signal: AbortSignal.timeout(60_000) });
    return count;
  }
}
