// What the state machine should do, said as plainly as possible: arrays, linear scans, no storage.
export const placeMs = 3_000;
const presentMs = 1_000;
const limitOf = ({ mode, maxHolders }) =>
  mode === "exclusive" ? 1 : mode === "shared" ? Infinity : maxHolders;

export class ModelLock {
  holders = [];
  queue = [];
  /** The attempts granted in the reply to another operation, and the leases that expired. */
  direct = [];
  /** The attempts of other gateways that must be told of their turn. */
  woken = [];
  expired = 0;
  now = 0;
  gateway = 0;
  /** When the gateways last ticked. They never miss a check-in, so a parked place has no deadline. */
  tickedAt = 0;

  /** Starts a script call by one gateway. */
  begin(now, gateway) {
    Object.assign(this, { now, gateway, direct: [], woken: [] });
    this.expired = this.holders.filter((h) => h.deadline < now && h.state !== "cooldown").length;
    this.holders = this.holders.filter((h) => h.deadline >= now);
    this.queue = this.queue.filter((p) => p.deadline >= now);
  }

  admits(request, holders = this.holders) {
    return [request, ...holders].every((each) => holders.length + 1 <= limitOf(each));
  }

  grant(entry) {
    this.queue = this.queue.filter((place) => place !== entry);
    Object.assign(entry, { state: "held", deadline: this.now + entry.ttlMs, fencingToken: undefined });
    this.holders.push(entry);
  }

  advance() {
    for (let [head] = this.queue; head?.attempt && this.admits(head); [head] = this.queue) {
      if (head.gateway !== this.gateway || head.fromOldCopy) {
        head.deadline = head.deadline === Infinity ? this.tickedAt + placeMs : head.deadline;
        return void this.woken.push(head.attempt);
      }
      this.grant(head);
      this.direct.push(head.attempt);
    }
  }

  remove(entry) {
    this.holders = this.holders.filter((each) => each !== entry);
    this.queue = this.queue.filter((each) => each !== entry);
    this.advance();
  }

  lease = (token) => this.holders.find((h) => h.leaseToken === token);
  place = (token) => this.queue.find((p) => p.leaseToken === token);
  owns = (entry, attempt) => entry?.attempt === attempt && entry.gateway === this.gateway;

  extend(lease, ttlMs) {
    Object.assign(lease, { deadline: Math.max(lease.deadline, this.now + ttlMs), attempt: 0 });
    return "held";
  }

  again(lease, request) {
    if (lease.state !== "held") return "ending";
    const same = lease.mode === request.mode && lease.maxHolders === request.maxHolders;
    return same ? this.extend(lease, request.ttlMs) : "mismatch";
  }

  turn(place, stays, parks = false) {
    if (this.queue[0] === place && this.admits(place)) {
      this.grant(place);
      this.advance();
      return "granted";
    }
    Object.assign(place, { deadline: parks ? Infinity : this.now + placeMs, fromOldCopy: false });
    if (!stays) this.remove(place);
    return !stays ? "busy" : parks ? "parked" : "queued";
  }

  acquire({ request, attempt, stays }) {
    const lease = this.lease(request.leaseToken);
    if (lease) return this.again(lease, request);
    const entry = { ...request, attempt, gateway: this.gateway };
    const place = this.place(request.leaseToken);
    if (place) return this.turn(Object.assign(place, entry), stays);
    if (this.queue.length === 0 && this.admits(entry)) {
      this.grant(entry);
      return "granted";
    }
    if (!stays || (request.maxWaiters > 0 && this.queue.length >= request.maxWaiters)) return "busy";
    this.queue.push({ ...entry, deadline: this.now + placeMs });
    return "queued";
  }

  claim({ request, attempt, stays }) {
    const lease = this.lease(request.leaseToken);
    const entry = lease ?? this.place(request.leaseToken);
    if (!entry) return "gone";
    if (!this.owns(entry, attempt)) return "displaced";
    return lease ? this.regrant(lease) : this.turn(entry, stays, this.now - this.tickedAt <= presentMs);
  }

  regrant(lease) {
    lease.deadline = this.now + lease.ttlMs;
    return "granted";
  }

  leave({ leaseToken, attempt }) {
    const [lease, place] = [this.lease(leaseToken), this.place(leaseToken)];
    if (this.owns(lease, attempt)) return this.regrant(lease);
    if (this.owns(place, attempt)) Object.assign(place, { attempt: 0, deadline: this.now + placeMs });
    return "done";
  }

  undo({ leaseToken, attempt }) {
    const entry = this.lease(leaseToken) ?? this.place(leaseToken);
    if (!this.owns(entry, attempt)) return "absent";
    this.remove(entry);
    return "undone";
  }

  swap(request) {
    const old = this.lease(request.leaseToken);
    if (old?.state !== "held") return "lost";
    if (old.swappedFrom === request.replaces) return this.again(old, request);
    if (old.fencingToken !== request.replaces) return "lost";
    const others = this.holders.filter((each) => each !== old);
    if (!this.admits(request, others)) return "busy";
    this.holders = others;
    this.grant({ ...request, attempt: 0, swappedFrom: request.replaces });
    this.advance();
    return "held";
  }

  renew({ leaseToken, ttlMs }) {
    const lease = this.lease(leaseToken);
    return lease?.state === "held" ? this.extend(lease, ttlMs || lease.ttlMs) : "lost";
  }

  release({ leaseToken, cooldownMs, fencingToken }) {
    const lease = this.lease(leaseToken);
    if (!lease && !fencingToken && this.place(leaseToken)) this.remove(this.place(leaseToken));
    if (!lease || (fencingToken && fencingToken !== lease.fencingToken)) return "absent";
    if (lease.state === "cooldown") return "cooling";
    if (cooldownMs === 0) {
      this.remove(lease);
      return "released";
    }
    const deadline = Math.min(this.now + cooldownMs, lease.state === "revoked" ? lease.deadline : Infinity);
    Object.assign(lease, { state: "cooldown", deadline, attempt: 0 });
    return "cooled";
  }

  revoke({ fencingToken, immediate }) {
    const lease = this.holders.find((h) => h.fencingToken === fencingToken);
    if (!lease) return "absent";
    Object.assign(lease, { state: lease.state === "held" ? "revoked" : lease.state, attempt: 0 });
    if (immediate) this.remove(lease);
    return immediate ? "released" : "revoked";
  }
}
