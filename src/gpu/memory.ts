// Scoped memory: storage belongs to the scope that it was made in, and goes back to the pool when that scope ends.

import type { Allocation, Pool } from './pool';

export class Storage {
  /** Counts the writes to it, by the host or by a kernel. */
  version = 0;
  private held: Allocation | undefined;
  released = false;

  constructor(
    private readonly pool: Pool,
    /** May grow until the storage is first used, which lets parameters be laid out one by one in a flat buffer. */
    public bytes: number,
    public owner: Set<Storage>,
  ) {
    owner.add(this);
  }

  get placed(): boolean {
    return this.held !== undefined;
  }

  get allocation(): Allocation {
    if (this.released) throw new Error('A tensor was used after its scope ended. Return it from the scope to keep it.');
    this.held ??= this.pool.take(this.bytes);
    return this.held;
  }

  release(): void {
    if (this.held) this.pool.give(this.held);
    this.owner.delete(this);
    this.held = undefined;
    this.released = true;
  }
}

/** A part of some storage, in bytes. */
export interface Region {
  storage: Storage;
  offset: number;
  bytes: number;
}

export class Memory {
  private readonly scopes = [new Set<Storage>()];

  constructor(private readonly pool: Pool) {}

  private get current(): Set<Storage> {
    return this.scopes[this.scopes.length - 1];
  }

  /** The contents of new storage are undefined. */
  allocate(bytes: number): Storage {
    return new Storage(this.pool, bytes, this.current);
  }

  scope<Result>(work: () => Result): Result {
    if (this.scopes.length === 1) this.pool.nextRound();
    this.scopes.push(new Set());
    try {
      return work();
    } finally {
      for (const storage of this.current) storage.release();
      this.scopes.pop();
    }
  }

  /** Takes storage out of its scope, so that it lasts until it is released. */
  detach(storage: Storage): void {
    storage.owner.delete(storage);
  }

  /** Hands storage of the current scope to the enclosing one. */
  keep(storage: Storage): void {
    if (this.scopes.length === 1 || !this.current.delete(storage)) return;
    storage.owner = this.scopes[this.scopes.length - 2].add(storage);
  }
}
